"""Other ways to predict the flows of held-out origins. Each maps (train, test) to one attraction for each test row."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
import pyfixest
from sklearn.ensemble import HistGradientBoostingRegressor


def tanner_effects(train, test):
    """Tanner gravity with a free effect for each destination."""
    train = train.assign(log_distance=np.log(train["distance"]))
    coef = pyfixest.fepois("flow ~ log_distance + distance | origin + destination", train).coef()

    def decay(table):
        return np.exp(coef["log_distance"] * np.log(table["distance"]) + coef["distance"] * table["distance"])

    inflow = train.groupby("destination")["flow"].sum() + 1e-5 * train["flow"].sum() / train["destination"].nunique()
    outflow, effect, fitted = train.groupby("origin")["flow"].transform("sum"), inflow, decay(train)
    for _ in range(200):
        weight = fitted * train["destination"].map(effect)
        predicted = outflow * weight / weight.groupby(train["origin"]).transform("sum")
        effect = effect * inflow / predicted.groupby(train["destination"]).sum()
    return decay(test) * test["destination"].map(effect).fillna(effect.median())


def _features(table):
    by_distance = table.sort_values("distance")
    passed = by_distance.groupby("origin")["destination_size"].cumsum() + by_distance["origin_size"]
    return table[["destination_size", "distance", "origin_size"]].assign(opportunities=passed).to_numpy()


def boosted_trees(train, test):
    outflow = train.groupby("origin")["flow"].transform("sum")
    trees = HistGradientBoostingRegressor(
        loss="poisson", learning_rate=0.08, max_iter=150, early_stopping=False, random_state=0
    )
    return trees.fit(_features(train), train["flow"] / outflow, outflow / outflow.mean()).predict(_features(test))


def _forward(layers, x):
    for weight, bias in layers[:-1]:
        x = jax.nn.leaky_relu(x @ weight + bias)
    return (x @ layers[-1][0])[..., 0]


def _cross_entropy(layers, x, flow, listed):
    return -(flow * jax.nn.log_softmax(jnp.where(listed, _forward(layers, x), -1e9))).sum()


@jax.jit
def _train_deep(key, train, validation):
    widths = (train[0].shape[-1], 64, 64, 64, 32, 1)
    keys = jax.random.split(key, len(widths))
    layers = [
        (jax.random.normal(k, (a, b)) * (2 / a) ** 0.5, jnp.zeros(b))
        for k, a, b in zip(keys, widths, widths[1:], strict=False)
    ]
    adam = optax.adam(optax.cosine_decay_schedule(3e-3, 1000))

    def step(state, rows):
        layers, moments = state
        update, moments = adam.update(jax.grad(_cross_entropy)(layers, *(a[rows] for a in train)), moments)
        return (optax.apply_updates(layers, update), moments), None

    def epoch(state, batches):
        state = jax.lax.scan(step, state, batches)[0]
        return state, (state[0], _cross_entropy(state[0], *validation))

    batches = jax.random.randint(keys[-1], (40, 25, 8), 0, len(train[0]))
    path, losses = jax.lax.scan(epoch, (layers, adam.init(layers)), batches)[1]
    return jax.tree.map(lambda each: each[losses.argmin()], path)


def deep_gravity(train, test):
    """A multilayer network with a softmax over each origin's destinations, stopped on a fifth of the origins."""
    logged = np.log(_features(train))
    origin, destination = (pd.factorize(train[end], sort=True)[0] for end in ("origin", "destination"))
    x = np.zeros((origin.max() + 1, destination.max() + 1, logged.shape[1]), np.float32)
    flow, listed = np.zeros(x.shape[:2], np.float32), np.zeros(x.shape[:2], bool)
    x[origin, destination] = (logged - logged.mean(0)) / logged.std(0)
    flow[origin, destination], listed[origin, destination] = train["flow"] / train["flow"].mean(), True
    held = np.arange(len(x)) % 5 == 0
    layers = _train_deep(jax.random.key(0), *([a[rows] for a in (x, flow, listed)] for rows in (~held, held)))
    return np.exp(np.asarray(_forward(layers, (np.log(_features(test)) - logged.mean(0)) / logged.std(0)), float))
