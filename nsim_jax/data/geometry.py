"""Zones given as shapes: their centres and areas."""

import json
import re
from typing import Any

import numpy as np
import pandas as pd

from nsim_jax.data.distance import EARTH_RADIUS_KM
from nsim_jax.data.extras import optional
from nsim_jax.errors import NsimError


def read_geojson(text: str, source: str) -> pd.DataFrame:
    """One row for each feature: its properties, its centre and, for polygons, its area."""
    shapely = optional("shapely")
    try:
        document = json.loads(text)
        features = document["features"]
        table = pd.DataFrame([{"id": f.get("id"), **(f.get("properties") or {})} for f in features])
        shapes = [shapely.geometry.shape(f["geometry"]) if f.get("geometry") else None for f in features]
    except (ValueError, LookupError, TypeError, AttributeError, shapely.errors.ShapelyError) as error:
        raise NsimError(
            f"{source} is not a GeoJSON FeatureCollection ({type(error).__name__}: {error}). Export it again."
        ) from error
    if not features:
        raise NsimError(f"{source} has no features.")
    table = table.dropna(axis=1, how="all").map(lambda v: json.dumps(v) if isinstance(v, list | dict) else v)
    return with_centres(table.set_axis(pd.RangeIndex(1, len(table) + 1)), shapes, document.get("crs"), source)


def with_centres(table: pd.DataFrame, shapes: Any, crs: Any, source: str) -> pd.DataFrame:
    """Add `lon`, `lat` and `area_km2`, or `x`, `y` and `area` if projected. The table's own columns stay."""
    shapely = optional("shapely")
    if re.search(r"EPSG:+(3857|900913)\b", str(crs)):
        raise NsimError(f"{source} is in Web Mercator, which stretches distances. Save it in EPSG:4326.")
    shapes = np.array(shapes, dtype=object)
    shapes[shapely.is_empty(shapes)] = None
    west, south, east, north = shapely.bounds(shapes).T
    geographic = not ((west < -181) | (east > 361) | (south < -90.1) | (north > 90.1)).any()
    if geographic:
        split = east - west > 180  # By the date line.
        shapes[split] = shapely.transform(shapes[split], lambda p: np.column_stack([p[:, 0] % 360, p[:, 1]]))
    centres = shapely.centroid(shapes)
    x, y = shapely.get_x(centres), shapely.get_y(centres)
    if geographic:
        equal_area = shapely.transform(
            shapes, lambda p: np.column_stack([np.radians(p[:, 0]), np.sin(np.radians(p[:, 1]))])
        )
        area = shapely.area(equal_area) * EARTH_RADIUS_KM**2
        added = {"lon": np.where(x > 180, x - 360, x), "lat": y, "area_km2": area}
    else:
        added = {"x": x, "y": y, "area": (area := shapely.area(shapes))}
    if not (area > 0).any():
        added.popitem()
    own = {str(name).lower() for name in table.columns}
    return table.assign(**{name: values for name, values in added.items() if name not in own})
