"""Tables for the docs."""


def print_table(rows):
    """One Markdown row for each dict."""
    names = list(rows[0])
    for cells in (names, ["---"] * len(names), *(row.values() for row in rows)):
        print(f"| {' | '.join(f'{cell:.4g}' if isinstance(cell, float) else str(cell) for cell in cells)} |")
    print(flush=True)
