# Publishes Temporal and its UI on 127.0.0.1. They have no sign-in: whoever reaches them can act as any user.
services:
  api:
    environment:
      EVALUABLE_TEMPORAL_UI: ${EVALUABLE_TEMPORAL_UI:-http://127.0.0.1:${TEMPORAL_UI_PORT:-8233}}

  temporal:
    networks: [default] # Docker publishes no port from an internal network.
    environment:
      TEMPORAL_BROADCAST_ADDRESS: 127.0.0.1 # On two networks, its host name has two addresses.
    ports: ["127.0.0.1:${TEMPORAL_PORT:-7233}:7233"]

  temporal-ui:
    networks: [default]
    ports: ["127.0.0.1:${TEMPORAL_UI_PORT:-8233}:8080"]
