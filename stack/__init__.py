"""The embedded stack: everything that `evaluable up` installs and runs."""
