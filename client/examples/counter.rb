# frozen_string_literal: true

# Trains a markval session on a made-up service counter, and rides out restarts of the server.
# docs/recipes/simulator.md says how to generate the stubs and run it.
#
# Usage: ruby -I STUBS counter.rb SESSION ROUNDS > steps.csv
# It reads MARKVAL_SERVER, MARKVAL_TLS_CA and MARKVAL_TOKEN. It creates the session, prints each step
# that it takes, and ends by writing what was learned to standard error.

require 'securerandom'
require 'markval/v1/session_services_pb'

V1 = Markval::V1
AUTHORIZATION = { authorization: "Bearer #{ENV.fetch('MARKVAL_TOKEN')}" }.freeze

# One numbered stream of batches to a session, which outlives its connections.
class Producer
  PATIENCE = 60 # Seconds to wait for a server that is away.

  def initialize(stub, session)
    @stub = stub
    @hello = { session: session, producer: SecureRandom.uuid }
    @sequence = 0
    @unsafe = []
  end

  # Numbers a batch, and keeps it until the server says that it is safe.
  def report(columns)
    @unsafe << { sequence: @sequence += 1, transitions: V1::Transitions.new(columns) }
  end

  # Returns an exploring action for each state.
  def act(states)
    exchange(act_on: states).action.to_a
  end

  # Waits until all is safe, as the reply to a request for no actions does.
  def close
    exchange({})
    @requests.close
    loop { @replies.next }
  end

  private

  # Sends the batches that this connection has not carried, then a request, and awaits the reply.
  def exchange(request)
    patiently do
      connect unless @requests
      @unsafe.each { |batch| write(batch.merge(quiet: true)) if batch[:sequence] > @sent }
      @sent = @sequence
      write(request)
      @replies.next.tap { |reply| @unsafe.reject! { |batch| batch[:sequence] <= reply.safe_sequence } }
    end
  end

  def connect
    requests = @requests = Queue.new
    @sent = 0
    write(@hello.merge(quiet: true))
    outgoing = Enumerator.new { |out| while (request = requests.pop) do out << request end }
    @replies = @stub.stream(outgoing, metadata: AUTHORIZATION)
  end

  def write(fields)
    @requests << V1::StreamRequest.new(fields)
  end

  # A server that is killed gives UNAVAILABLE, and one that is stopped may give CANCELLED.
  def patiently(deadline = Time.now + PATIENCE)
    yield
  rescue GRPC::Unavailable, GRPC::Cancelled => e
    raise if Time.now > deadline

    warn "reconnecting, with #{@unsafe.size} batches to send again: #{e.details}"
    @requests.close
    @requests = nil
    sleep 0.2
    retry
  end
end

# The state is the queue's length, 0 to 4. Action 1 opens a second till, which costs 3 a step.
def step(queue, action)
  served = queue.positive? && rand < [0.3, 0.8][action] ? 1 : 0
  arrived = rand < 0.5 ? 1 : 0
  [-queue - (3 * action), [queue - served + arrived, 4].min]
end

tls = GRPC::Core::ChannelCredentials.new(File.read(ENV.fetch('MARKVAL_TLS_CA')))
backoff = { 'grpc.initial_reconnect_backoff_ms' => 100, 'grpc.max_reconnect_backoff_ms' => 1000 }
stub = V1::SessionService::Stub.new(ENV.fetch('MARKVAL_SERVER'), tls, channel_args: backoff)
spec = { name: ARGV.fetch(0), states: 5, actions: 2, method: 'model', gamma: 0.95, caution: 0, epsilon: 0.3 }
stub.create_session([V1::CreateSessionRequest.new(spec: spec)], metadata: AUTHORIZATION)

producer = Producer.new(stub, spec[:name])
states = Array.new(50, 0) # Each lane is one copy of the counter.
puts 'state,action,reward,next_state'
Integer(ARGV.fetch(1)).times do
  actions = producer.act(states)
  rewards, after = states.zip(actions).map { |state, action| step(state, action) }.transpose
  producer.report(state: states, action: actions, reward: rewards, next_state: after, lane: states.each_index.to_a)
  puts(states.zip(actions, rewards, after).map { |row| row.join(',') })
  states = after
end
producer.close

query = V1::QueryRequest.new(session: spec[:name], all_states: true)
chunks = stub.query([query], metadata: AUTHORIZATION).to_a
warn "policy #{chunks.flat_map { |chunk| chunk.policy.to_a }}"
warn "values #{chunks.flat_map { |chunk| chunk.values.to_a }}"
