import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.Locale;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Semaphore;
import java.util.logging.Level;
import java.util.logging.Logger;
import org.jgroups.BytesMessage;
import org.jgroups.JChannel;
import org.jgroups.Message;
import org.jgroups.Receiver;
import org.jgroups.View;

/**
 * A member of a JGroups channel, with the load, the checks and the report of total.c.
 * Arguments: NUMBER MEMBERS WARM_UP_MS MEASURE_MS IN_FLIGHT STACK_FILE.
 */
public class TotalJGroups implements Receiver {
    static final int PAYLOAD_BYTES = 100;
    static final long LAST_ITEM = 1L << 63;
    static final int BATCH = 100; // deliveries for each waking of the sender

    static final Logger LOG = Logger.getLogger("org.jgroups");

    enum Phase { WARMING_UP, MEASURING, ENDING, DRAINING }

    final int self, members;
    final long warmUpNs, measureNs;
    final Semaphore room; // in batches
    final JChannel channel;
    final CountDownLatch gathered = new CountDownLatch(1), alone = new CountDownLatch(1);
    final CountDownLatch sendersLeft;

    volatile Phase phase = Phase.WARMING_UP;
    long phaseStartNs, sent, delivered, order, deliveredAtStart, measuredItems, measuredNs;
    final long[] deliveredFrom;
    final byte[] expected = new byte[PAYLOAD_BYTES];

    TotalJGroups(String[] words) throws Exception {
        self = Integer.parseInt(words[0]) - 1;
        members = Integer.parseInt(words[1]);
        warmUpNs = Long.parseLong(words[2]) * 1_000_000;
        measureNs = Long.parseLong(words[3]) * 1_000_000;
        room = new Semaphore(Integer.parseInt(words[4]) / BATCH);
        channel = new JChannel(words[5]).setReceiver(this);
        sendersLeft = new CountDownLatch(members);
        deliveredFrom = new long[members];
    }

    static void fail(String cause) {
        System.err.println("TotalJGroups: " + cause);
        Runtime.getRuntime().halt(1);
    }

    static byte[] fill(byte[] payload, long item) {
        Arrays.fill(payload, (byte) ('a' + Long.remainderUnsigned(item, 26)));
        ByteBuffer.wrap(payload).order(ByteOrder.nativeOrder()).putLong(item);
        return payload;
    }

    long check(Message message) {
        if (message.getLength() != PAYLOAD_BYTES)
            fail("an item arrived with " + message.getLength() + " bytes");
        byte[] bytes = message.getArray();
        int at = message.getOffset();
        long item = ByteBuffer.wrap(bytes).order(ByteOrder.nativeOrder()).getLong(at);
        if (!Arrays.equals(bytes, at, at + PAYLOAD_BYTES, fill(expected, item), 0, PAYLOAD_BYTES))
            fail("an item arrived damaged");
        return item;
    }

    /** On a thread of its own, since flow control may block it. */
    void sendAll() throws Exception {
        while (phase != Phase.DRAINING) {
            if (sent % BATCH == 0)
                room.acquire();
            boolean last = phase == Phase.ENDING;
            long item = (sent++ * members + self) | (last ? LAST_ITEM : 0);
            if (last)
                phase = Phase.DRAINING;
            channel.send(new BytesMessage(null, fill(new byte[PAYLOAD_BYTES], item)));
        }
    }

    void watchClock() {
        long nowNs = System.nanoTime(), elapsedNs = nowNs - phaseStartNs;
        if (phase == Phase.WARMING_UP && elapsedNs >= warmUpNs) {
            phase = Phase.MEASURING;
            phaseStartNs = nowNs;
            deliveredAtStart = delivered;
        } else if (phase == Phase.MEASURING && elapsedNs >= measureNs) {
            phase = Phase.ENDING;
            measuredNs = elapsedNs;
            measuredItems = delivered - deliveredAtStart;
        }
    }

    /** Only the coordinator multicasts, so the channel calls this from one thread at a time. */
    @Override
    public void receive(Message message) {
        long item = check(message), number = (item & ~LAST_ITEM) / members;
        int sender = (int) ((item & ~LAST_ITEM) % members);
        if (number != deliveredFrom[sender])
            fail("member " + sender + "'s message " + number + " came in place of "
                    + deliveredFrom[sender]);
        deliveredFrom[sender]++;
        delivered++;
        order = (order ^ item) * 0x9e3779b97f4a7c15L;
        order ^= order >>> 32;
        if ((item & LAST_ITEM) != 0)
            sendersLeft.countDown();

        if (sender == self && deliveredFrom[self] % BATCH == 0) {
            watchClock();
            room.release();
        }
    }

    @Override
    public void viewAccepted(View view) {
        if (gathered.getCount() == 0 && phase != Phase.DRAINING)
            fail("the group changed during the run, to " + view.size() + " members");
        if (view.size() == members)
            gathered.countDown();
        else if (view.size() == 1 && phase == Phase.DRAINING)
            alone.countDown();
    }

    /** The coordinator leaves last, since the others may still need its messages. */
    void run() throws Exception {
        channel.connect("bench");
        gathered.await();
        phaseStartNs = System.nanoTime();
        boolean coordinates = channel.getView().getCoord().equals(channel.getAddress());
        sendAll();
        sendersLeft.await();
        if (coordinates)
            alone.await();
        channel.close();
    }

    public static void main(String[] words) throws Exception {
        LOG.setLevel(Level.SEVERE);
        var member = new TotalJGroups(words);
        member.run();
        System.out.printf(Locale.ROOT,
                "{\"items\":%d,\"seconds\":%.9f,\"sent\":%d,\"delivered\":%d,\"order\":\"%016x\"}%n",
                member.measuredItems, member.measuredNs / 1e9, member.sent, member.delivered,
                member.order);
    }
}
