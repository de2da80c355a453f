"""What holds for every command of turbgen and of its detectors."""

from collections import Counter
from contextlib import suppress

import click


class StrictGroup(click.Group):
    """Refuses an option that takes one value and is given two. Click would drop the first."""

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        given: list[click.Parameter] = []
        if command and not isinstance(command, click.Group):
            with suppress(click.UsageError):  # The command's own parsing reports it.
                given = command.make_parser(click.Context(command, ctx)).parse_args([*rest])[2]
        for option, count in Counter(given).items():
            if count > 1 and not option.multiple:
                flags = " or ".join([max(option.opts, key=len), *option.secondary_opts])
                raise click.UsageError(f"{flags} is given {count} times. Give it once.")
        return name, command, rest
