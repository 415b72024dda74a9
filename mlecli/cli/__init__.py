"""The command line: each command parses, makes one library call, and renders.

Nothing is imported before `main` can catch Ctrl-C.
"""


def main() -> None:
    try:
        from mlecli.cli import process

        process.main()
    except KeyboardInterrupt:  # It came before the signals had their handler.
        raise SystemExit(130) from None


def run(arguments: list[str]) -> int:
    """Run one command in the caller's process, and return its exit status."""
    from mlecli.cli import process

    return process.run(arguments)
