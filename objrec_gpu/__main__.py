"""`python -m objrec_gpu` is the `objrec` command."""

from objrec_gpu.cli.main import run

if __name__ == "__main__":
    run()
