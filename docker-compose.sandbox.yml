# Lets bubblewrap work in the workers, which still run as an ordinary user with no capabilities.
services:
  worker:
    security_opt:
      - seccomp=unconfined # Docker's profile refuses new user namespaces.
      - apparmor=unconfined # Docker's profile refuses mounts.
      - systempaths=unconfined # The kernel mounts no new /proc while parts of the old one are masked.
