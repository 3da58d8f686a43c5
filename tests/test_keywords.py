"""A keyword that cannot do what was meant is refused, or named in the notes."""

import pandas as pd
import pytest
import toy

import nsim_jax as nsim


def gravity(table=None, **keywords):
    return nsim.fit(toy.table() if table is None else table, model="gravity", jit=False, **keywords)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: gravity(replicate=60), "Did you mean 'replicates'"),
        (lambda: gravity(maxcost=50), "Did you mean 'max_cost'"),
        (lambda: gravity().scenario(toy.table(), toy.table(), levels=0.8), "Did you mean 'level'"),
        (lambda: gravity(origin_decay="no"), "True or False"),
        (lambda: gravity(same_zones="false"), "True or False"),
        (lambda: gravity(fix="distance=0"), "names with values"),
        (lambda: gravity(max_cost="50"), "a number above zero"),
        (lambda: gravity(constraint=["origin"]), "choose one of"),
        (lambda: gravity(covariates="log(Flow)"), "cannot also explain"),
        (lambda: gravity(size="flow"), "cannot also explain"),
        (lambda: gravity(coordinates="x,y"), "with --zones"),
        (lambda: gravity().predict(nsim.read_flows(toy.table()), max_cost=50), "read already"),
        (lambda: gravity().scenario(nsim.read_flows(toy.table()), changed_costs=toy.table()), "read already"),
        (lambda: gravity().scenario(nsim.read_flows(toy.table()), toy.table(), max_cost=50), "read already"),
        (lambda: gravity().scenario(toy.table(), changed_cost=toy.table()), "Did you mean 'changed_costs'"),
        (lambda: gravity().scenario(toy.table(), toy.table(), level="90%"), "a share"),
        (lambda: gravity().scenario(toy.table(), toy.table(), table=1), "no keyword 'table'"),
        (lambda: gravity().scenario(toy.table(), changed_costs=None), "Give the changed table"),
        (lambda: gravity().scenario(toy.table()), "Give the changed table"),
        (lambda: nsim.compare(toy.table(), models=[3]), "choose one of"),
    ],
)
def test_refused(call, cause):
    with pytest.raises(nsim.NsimError, match=cause):
        call()


def test_covariate_is_a_keyword_as_it_is_an_option():
    assert "log(expected)" in gravity(toy.table().assign(expected=range(1, 183)), covariate="log(expected)").coef


def test_settings_of_another_model_are_named():
    assert not gravity().notes
    assert [note.split()[0] for note in gravity(hidden=8, method="alopex").notes] == ["--method", "--hidden"]


def test_a_column_that_could_be_the_size_is_named():
    (note,) = gravity(toy.table().rename(columns={"destination_size": "jobs"})).notes
    assert "--size can name one of jobs in" in note


def test_coefficients_can_be_fixed_from_another_fit():
    fit = gravity()
    pd.testing.assert_series_equal(gravity(toy.table(seed=1), fix=fit.coef).coef, fit.coef)
