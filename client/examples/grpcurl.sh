#!/usr/bin/env bash
# A client made only from the .proto files. It teaches a session two states, and asks what to do.
#
#   markval serve &
#   client/examples/grpcurl.sh 127.0.0.1:50051
set -euo pipefail
address=${1:-127.0.0.1:50051}
protos=$(dirname "$(realpath "$0")")/../../proto

# call METHOD, with the messages on standard input.
call() {
  grpcurl -plaintext -import-path "$protos" -proto markval/v1/session.proto -d @ \
    "$address" "markval.v1.SessionService/$1"
}

call CreateSession >/dev/null <<'END'
{"spec": {"name": "pump", "states": 2, "actions": 2, "method": "model", "caution": 0, "gamma": 0.5}}
END

# State 0 works and state 1 is broken. Action 0 runs the pump, and action 1 repairs it.
call Stream >/dev/null <<'END'
{"session": "pump", "producer": "script", "sequence": 1, "transitions":
  {"state": [0, 0], "action": [0, 0], "reward": [10, 10], "next_state": [0, 1]}}
{"sequence": 2, "transitions":
  {"state": [1, 1], "action": [0, 1], "reward": [0, -2], "next_state": [1, 0]}}
END

call Query <<<'{"session": "pump", "state": [0, 1]}'
call DeleteSession >/dev/null <<<'{"name": "pump"}'
