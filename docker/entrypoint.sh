#!/bin/sh
# start [OPTION...]   serves to other machines, behind a certificate and token made on first start
# check               succeeds if that server is serving
# certificate, token  print what its clients need
# Any other arguments go to markval.
set -eu
own=/var/lib/markval/credentials

# All of them appear at once, so a start that is cut short leaves none.
make_credentials() (
  umask 077
  rm -rf "$own.new"
  mkdir "$own.new"
  cd "$own.new"
  names=DNS:localhost,DNS:markval,IP:127.0.0.1,IP:::1${MARKVAL_NAMES:+,$MARKVAL_NAMES}
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 3650 \
    -subj /CN=markval -addext "subjectAltName=$names" -keyout server.key -out server.pem
  openssl rand -hex 24 >token
  echo "$(cat token) write *" >tokens
  sync ./*
  mv "$own.new" "$own"
)

case ${1:-} in
  start)
    shift
    [ -d "$own" ] || make_credentials
    exec markval serve --listen 0.0.0.0:50051 --http 0.0.0.0:8080 --http-host markval \
      --tls-cert "$own/server.pem" --tls-key "$own/server.key" --tokens "$own/tokens" "$@"
    ;;
  check) exec markval health --server 127.0.0.1:50051 --tls-ca "$own/server.pem" ;;
  certificate) exec cat "$own/server.pem" ;;
  token) exec cat "$own/token" ;;
  *) exec markval "$@" ;;
esac
