# A server, and a simulator that trains a session on it:  docker compose -f docker/compose.yaml up
name: markval
services:
  markval:
    build:
      context: ..
      dockerfile: docker/Dockerfile
    image: markval
    ports:
      - 127.0.0.1:50051:50051
      - 127.0.0.1:8080:8080
    volumes:
      - data:/var/lib/markval
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    restart: unless-stopped
    stop_grace_period: 20s
  simulator:
    image: markval
    pull_policy: never
    entrypoint:
      - example_simulator
      - markval:50051
      - /var/lib/markval/credentials/server.pem
      - /var/lib/markval/credentials/token
    volumes:
      - data:/var/lib/markval:ro
    healthcheck:
      disable: true
    depends_on:
      markval:
        condition: service_healthy
volumes:
  data:
