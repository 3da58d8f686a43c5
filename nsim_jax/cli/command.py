"""What every command shares."""

from collections import Counter

import click


class Command(click.Command):
    """Refuses a repeated option that takes one value, of which click would silently keep the last."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        _, _, met = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(met).items():
            if count == 1 or not isinstance(option, click.Option) or option.multiple:
                continue
            if option.secondary_opts or not option.is_flag:
                remedy = "Give it once" + ", with commas between the values" * (option.metavar == "LIST")
                raise click.UsageError(
                    f"{'/'.join(option.opts + option.secondary_opts)} is given {count} times. {remedy}.", ctx
                )
        return super().parse_args(ctx, args)
