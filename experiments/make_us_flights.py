"""Make the bundled `us-flights` table: 2008 flights among the 60 busiest US airports.

The source is the Bureau of Transportation Statistics (public domain), by way of vega-datasets:

    npm pack vega-datasets@3.3.1 && tar xzf vega-datasets-3.3.1.tgz
    python -m experiments.make_us_flights package/data
"""

import sys
from pathlib import Path

import pandas as pd

from nsim_jax.data.datasets import US_FLIGHTS
from nsim_jax.data.distance import distances
from nsim_jax.data.write import write_table

AIRPORTS = 60


def make(folder: Path) -> pd.DataFrame:
    routes = pd.read_csv(folder / "flights-airport.csv")
    # Sizes count flights to and from every airport, not only the 60.
    departures = routes.groupby("origin")["count"].sum()
    arrivals = routes.groupby("destination")["count"].sum()
    busiest = departures.add(arrivals, fill_value=0).nlargest(AIRPORTS).index.sort_values()
    places = pd.read_csv(folder / "airports.csv", index_col="iata").loc[busiest, ["longitude", "latitude"]]

    pairs = pd.MultiIndex.from_product([busiest, busiest], names=["origin", "destination"])
    table = pairs.to_frame(index=False)
    table["flow"] = routes.set_index(pairs.names)["count"].reindex(pairs, fill_value=0).to_numpy()
    table["distance"] = distances(places.to_numpy(), places.to_numpy(), geographic=True).ravel().round(1)
    for side in pairs.names:
        table[f"{side}_size"] = table[side].map(arrivals)
    for side in pairs.names:
        table[f"{side}_lon"] = table[side].map(places["longitude"]).round(4)
        table[f"{side}_lat"] = table[side].map(places["latitude"]).round(4)
    return table[table["origin"] != table["destination"]]


if __name__ == "__main__":
    write_table(make(Path(sys.argv[1])), US_FLIGHTS)
