"""PyMC's and Stan's log posteriors equal the model's, up to a constant, at random points."""

import itertools
import json

import numpy as np
import pytest
from engines import engine_cases as cases

from bayespop.engines.nuts import coordinates as coordinates_module
from bayespop.engines.nuts.coordinates import find_coordinates
from bayespop.engines.stan.data import stan_data
from bayespop.engines.stan.program import compiled_program
from bayespop.model.families import FAMILIES

pytestmark = pytest.mark.peer
POINTS = 4


def random_points(model, coordinates):
    rng, typical = np.random.default_rng(1), coordinates.log_variances
    for _ in range(POINTS):
        yield rng.normal(size=model.structure.size), typical + rng.normal(0, 2, len(typical))


def in_stan(model, coordinates, folder):
    """Each chain takes one tiny step from its point, which it cannot do without a gradient."""
    cases.require("cmdstanpy")
    (folder / "data.json").write_text(json.dumps(stan_data(model, coordinates), allow_nan=False))
    result = compiled_program().sample(
        folder / "data.json",
        inits=[{"z": z, "log_variance": t} for z, t in random_points(model, coordinates)],
        chains=POINTS,
        seed=1,
        iter_warmup=0,
        iter_sampling=1,
        adapt_engaged=False,
        step_size=1e-6,
        max_treedepth=1,
        sig_figs=17,
        show_progress=False,
    )
    names = np.array([column.partition("[")[0] for column in result.column_names])
    wanted = "z", "log_variance", "coefficients", "lp__"
    return [[row[names == name] for name in wanted] for row in result.draws()[0]]


def in_pymc(model, coordinates, folder):
    cases.require("pymc")
    from bayespop.engines.pymc.building import build

    built, points = build(model, coordinates), []
    context = built.model
    outputs = [*context.replace_rvs_by_values([built.coefficients]), context.logp()]
    evaluate = context.compile_fn(outputs, inputs=context.value_vars, mode="FAST_COMPILE")
    names = [variable.name for variable in context.value_vars]
    for z, t in random_points(model, coordinates):
        values = [each / (1 + name.startswith("sd_")) for each, name in zip(t, names, strict=False)]
        values += [z[stage.place] for stage in coordinates.stages]
        points.append((z, t, *evaluate(dict(zip(names, values, strict=True)))))
    return points


@pytest.fixture(params=[in_pymc, in_stan])
def check(request, tmp_path):
    def same_density(model):
        coordinates = find_coordinates(model)
        cases.assert_same_density(model, coordinates, request.param(model, coordinates, tmp_path))

    return same_density


@pytest.mark.parametrize("plain", [True, False], ids=["plain", "weighted and censored"])
@pytest.mark.parametrize("family", FAMILIES)
def test_every_family(check, family, plain):
    check(cases.of_family(family, plain))


@pytest.mark.parametrize("name", cases.TERMS)
def test_every_term_and_prior(check, name):
    check(cases.of_terms(name))


@pytest.mark.parametrize("name", ["groups", "bayesx", "chosen priors"])
def test_blocks_too_large_to_rotate(check, name, monkeypatch):
    monkeypatch.setattr(coordinates_module, "MAX_ROTATED", 5)
    check(cases.of_terms(name))


def test_pymcs_box_cox_t_has_the_right_gradient_near_the_log_normal():
    cases.require("pymc")
    import pymc as pm
    import pytensor

    from bayespop.engines.pymc.families import DISTRIBUTIONS

    model, eta = cases.of_family("box_cox_t", plain=True), pytensor.tensor.dvector()
    family, observed = model.structure.family, model.observed
    response = DISTRIBUTIONS["box_cox_t"](eta[0].exp(), eta[1].exp(), eta[2], eta[3].exp())
    gradient = pytensor.function([eta], pytensor.grad(pm.logp(response, observed.y).sum(), eta))
    for nu, log_tau in itertools.product([0, 1e-5, -1e-3, 0.1, 1], [1, 2, 5, 9]):
        point = np.array([0.8, -1, nu, log_tau])
        expected = family.scores(observed, np.outer(point, np.ones(len(observed)))).sum(axis=1)
        np.testing.assert_allclose(gradient(point), expected, rtol=1e-4, atol=1e-4)
