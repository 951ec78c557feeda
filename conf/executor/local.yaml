# Threads on this machine, and on many cores also processes.
name: local
