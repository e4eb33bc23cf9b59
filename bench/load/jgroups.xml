<!--
  JGroups' stack for total order: IP multicast, and the default bundler. NAKACK4 and UNICAST4 have
  windows, so they need no protocols for stability or flow control. Nothing needs fragmenting.
-->
<config xmlns="urn:org:jgroups">
    <!-- A bundler drops what it has no room for, so it has room for all that is in flight. -->
    <include file="udp-default.xml" bundler.capacity="65536" diag.enabled="false" stats="false"/>
    <PING/>
    <MERGE3/>
    <FD_SOCK2/>
    <FD_ALL3/>
    <VERIFY_SUSPECT2/>
    <NAKACK4 capacity="16384" xmit_interval="100"/>
    <UNICAST4 capacity="8192" xmit_interval="100"/>
    <pbcast.GMS join_timeout="1s" print_local_addr="false"/>
    <SEQUENCER/>
</config>
