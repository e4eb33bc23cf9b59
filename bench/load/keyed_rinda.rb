# Rinda's server, and the counterpart of keyed_muster.c.
#
#     keyed_rinda.rb serve SOCKET POPULATION
#     keyed_rinda.rb take SOCKET WARM_UP_MS MEASURE_MS POPULATION

require 'drb/unix'
require 'json'
require 'rinda/tuplespace'

STRIDE = 61_813

def payload(key)
  [key].pack('Q').ljust(100, (97 + key % 26).chr)
end

def now
  Process.clock_gettime(Process::CLOCK_MONOTONIC)
end

def serve(socket, population)
  space = Rinda::TupleSpace.new
  population.times { |key| space.write([:item, key, payload(key)]) }
  DRb.start_service("drbunix:#{socket}", space)
  DRb.thread.join
end

def take_for(space, keys, duration_ms)
  takes = { items: 0, seconds: 0.0 }
  deadline = now + duration_ms / 1000.0
  loop do
    key = keys.next
    start = now
    tuple = space.take([:item, key, nil], 0)
    abort "key #{key} fetched another's item" unless tuple[2] == payload(key)
    takes[:seconds] += now - start
    takes[:items] += 1
    space.write(tuple)
    return takes if now >= deadline
  end
end

def take(socket, warm_up_ms, measure_ms, population)
  # Not a TupleSpaceProxy, whose take is safer but needs a second round trip.
  space = DRbObject.new_with_uri("drbunix:#{socket}")
  keys = Enumerator.produce(STRIDE % population) { |key| (key + STRIDE) % population }
  take_for(space, keys, warm_up_ms)
  puts JSON.generate(take_for(space, keys, measure_ms))
end

role, socket, *numbers = ARGV
method(role).call(socket, *numbers.map { |word| Integer(word) })
