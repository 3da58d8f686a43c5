"""Tables for the docs."""


def print_table(rows):
    """One Markdown row for each dict, as it comes."""
    for number, row in enumerate(rows):
        for cells in (row, ["---"] * len(row), row.values())[2 if number else 0 :]:
            print(f"| {' | '.join(f'{c:.4g}' if isinstance(c, float) else str(c) for c in cells)} |", flush=True)
    print()
