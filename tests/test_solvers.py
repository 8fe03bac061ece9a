"""The solvers, each through `joint_diagonalize` or its own `solve`, on stacks of known answer."""

import array_api_strict
import numpy as np
import pytest
from scipy.linalg import block_diag, expm, hadamard
from scipy.stats import ortho_group

from lagsep import LagsepError, LagsepWarning, joint_diagonalize
from lagsep.metrics import minimum_distance_index as distance
from lagsep.solvers import ROTATION_SOLVERS, Stopping, acdc, deflation, fast, fixed_point, jacobi
from lagsep.solvers.ascent import Expansion, Memory, ascend
from lagsep.solvers.iteration import distance_left, leading_eigenvectors
from lagsep.solvers.peaks import PairTurns, higher_peak

SOLVERS = {**ROTATION_SOLVERS, "acdc": acdc.solve}
every_solver = pytest.mark.parametrize("solver", SOLVERS)
every_rotation_solver = pytest.mark.parametrize("solver", ROTATION_SOLVERS)


def symmetric(rng, count, size):
    matrices = rng.standard_normal((count, size, size))
    return (matrices + matrices.mT) / 2


def mixed(mixing, rng, count=8, noise=0.0):
    diagonals = rng.standard_normal((count, 1, len(mixing)))
    return mixing * diagonals @ mixing.T + noise * symmetric(rng, count, len(mixing))


def rotation(size, rng):
    return ortho_group.rvs(size, random_state=rng) if size > 1 else np.eye(1)


def turned(degrees):
    cosine, sine = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.array([[cosine, sine], [-sine, cosine]])


def criterion(stack, rows):
    return np.sum(np.einsum("ia,kab,ib->ki", rows, stack, rows) ** 2)


def off_diagonal(stack, rows):
    return np.abs(rows @ stack @ rows.T * (1 - np.eye(len(rows)))).max()


@every_solver
@pytest.mark.parametrize("size", [1, 2, 3, 8, 13])
@pytest.mark.parametrize("scale", [1e-150, 1.0, 1e150])
def test_an_exact_stack_is_diagonalised(solver, size, scale):
    rng = np.random.default_rng(size)
    mixing = rotation(size, rng)
    assert distance(joint_diagonalize(scale * mixed(mixing, rng), solver), mixing) < 1e-6


@every_solver
@pytest.mark.parametrize(
    "stack",
    [np.zeros((2, 3, 3)), np.eye(3)[None], np.ones((2, 3, 3), int), [[[0, 1], [1, 0]]]],
    ids=["zeros", "identity", "rank one", "hollow"],
)
def test_a_degenerate_stack_gets_an_invertible_answer(solver, stack):
    rows = joint_diagonalize(stack, solver)
    assert off_diagonal(np.array(stack), rows) < 1e-9
    assert np.linalg.cond(rows) < 10


@every_solver
def test_twin_sources_do_not_stop_convergence(solver):
    rng = np.random.default_rng(0)
    mixing = rotation(6, rng)
    stack = mixing * rng.standard_normal((5, 1, 3)).repeat(2, axis=2) @ mixing.T
    assert off_diagonal(stack, joint_diagonalize(stack, solver)) < 1e-6


def deflate(stack, _, stopping):
    return deflation.solve(stack, stopping, np.random.default_rng(0))


@pytest.mark.parametrize("solve", [*SOLVERS.values(), deflate], ids=[*SOLVERS, "deflation"])
@pytest.mark.parametrize("trouble", ["twins", "two sources absent"])
def test_rounding_in_a_flat_direction_is_not_chased(solve, trouble):
    for seed in range(6):
        rng = np.random.default_rng(seed)
        size = 3 + seed
        mixing = rotation(size, rng)
        diagonals = rng.standard_normal((8, 1, size))
        if trouble == "twins":
            diagonals = diagonals[..., np.arange(size) // 2]
        else:
            diagonals[..., -2:] = 0
        stack = mixing * diagonals @ mixing.T
        found = solve(stack, None, Stopping(max_iter=4))
        assert found.converged
        assert off_diagonal(stack, found.matrix) < 1e-6


@every_solver
def test_only_symmetric_parts_count(solver):
    rng = np.random.default_rng(0)
    mixing, skew = rotation(4, rng), rng.standard_normal((8, 4, 4))
    assert distance(joint_diagonalize(mixed(mixing, rng) + skew - skew.mT, solver), mixing) < 1e-6


@every_solver
def test_a_stack_of_another_library_gives_an_answer_of_that_library(solver):
    rng = np.random.default_rng(0)
    # The noise is enough to make the fast solver search for other maxima.
    stack = mixed(rotation(5, rng), rng, noise=0.05 if solver == "acdc" else 5.0)
    rows = joint_diagonalize(array_api_strict.asarray(stack), solver)
    assert rows.__array_namespace__() is array_api_strict
    assert distance(np.from_dlpack(rows), np.linalg.inv(joint_diagonalize(stack, solver))) < 1e-6


@every_solver
def test_running_out_of_iterations_warns(solver):
    rng = np.random.default_rng(0)
    with pytest.warns(LagsepWarning, match="did not converge: after 2 iterations"):
        joint_diagonalize(mixed(rotation(6, rng), rng, noise=0.3), solver, max_iter=2)


@every_solver
def test_a_start_keeps_its_order_and_signs(solver):
    rng = np.random.default_rng(0)
    mixing = rotation(5, rng)
    stack = mixed(mixing, rng, noise=0.02).astype(np.float32)
    for max_iter in (1, 2, 100):
        found = SOLVERS[solver](stack, mixing.T, Stopping(1e-4, max_iter))
        np.testing.assert_allclose(found.matrix @ mixing, np.eye(5), atol=0.05)
    assert found.converged


@pytest.mark.parametrize(
    ("matrices", "arguments", "message"),
    [
        (np.eye(3), {}, "shape"),
        (np.ones((2, 3, 4)), {}, "shape"),
        (np.ones((2, 3, 3), complex), {}, "real"),
        (np.full((2, 3, 3), np.nan), {}, "NaN"),
        (np.ones((2, 3, 3)), {"solver": "newton"}, "Choose from auto, jacobi, fixed-point, acdc"),
        (np.ones((2, 3, 3)), {"tol": 0}, "tol"),
    ],
)
def test_bad_input_is_refused(matrices, arguments, message):
    with pytest.raises(LagsepError, match=message):
        joint_diagonalize(matrices, **arguments)


# Rotations


@every_rotation_solver
def test_two_sources_get_the_best_angle_of_all(solver):
    stack = symmetric(np.random.default_rng(1), 6, 2)
    turns = [np.array([[z.real, z.imag], [-z.imag, z.real]]) for z in 1j ** np.linspace(0, 1, 300)]
    best = max(criterion(stack, rows) for rows in turns)
    assert best <= criterion(stack, joint_diagonalize(stack, solver)) < best * (1 + 1e-4)


@every_rotation_solver
@pytest.mark.parametrize("size", [3, 4, 17])
def test_solvers_agree_on_well_separated_sources(solver, size):
    rng = np.random.default_rng(size)
    stack = mixed(rotation(size, rng), rng, 12, noise=0.05)
    rows = joint_diagonalize(stack, solver)
    np.testing.assert_allclose(rows @ rows.T, np.eye(size), atol=1e-12)
    assert distance(rows, joint_diagonalize(stack, tol=1e-12).T) < 3e-7


def test_a_jacobi_sweep_turns_every_pair():
    for size in (4, 5):
        for pair in zip(*np.triu_indices(size, 1), strict=True):
            stack = np.diag(np.arange(size) + 1.0)[None]
            stack[0][pair] = stack[0][pair[::-1]] = 0.4
            rows = jacobi.solve(stack, np.eye(size), Stopping(max_iter=1)).matrix
            assert off_diagonal(stack, rows) < 1e-14


def test_the_fixed_point_takes_the_papers_step():
    rng = np.random.default_rng(0)
    stack, start = symmetric(rng, 5, 4), rotation(4, rng)
    left, _, right = np.linalg.svd([sum((b @ c @ b) * c @ b for c in stack) for b in start])
    found = fixed_point.solve(stack, start, Stopping(max_iter=1))
    np.testing.assert_allclose(found.matrix, left @ right, atol=1e-7)


def test_a_creeping_fixed_point_does_not_pass_for_converged():
    # Two nearly equal sources turn by 1e-9 a step, while the third converges quickly.
    stack = np.array([np.diag([0.9, 0.9001, -0.3]), np.diag([0.8, 0.8, 0.5])])
    start = expm(np.array([[0, 0.3, 0.01], [-0.3, 0, 0], [-0.01, 0, 0]]))
    found = fixed_point.solve(stack, start, Stopping(1e-4, 200))
    assert distance(found.matrix, np.eye(3)) > 0.2
    assert not found.converged
    assert found.step > 0.1


@every_rotation_solver
@pytest.mark.parametrize("size", [2, 4, 8])
def test_saddles_are_left(solver, size):
    # The strongest matrix cannot tell pairs apart, and the axes are at 45 degrees to each pair.
    mixing = block_diag(np.eye(2), *[hadamard(2) / 2**0.5] * (size // 2))
    strong = np.r_[10, -10, np.arange(size) // 2 * 4.0]
    weak = np.r_[0, 0, (-1.0) ** np.arange(size)]
    stack = np.array([np.diag(strong), mixing * weak @ mixing.T])
    stack[np.abs(stack) < 1e-12] = 0.0
    assert not fast.expansion(stack, np.eye(size + 2)).gradient.any()
    assert distance(joint_diagonalize(stack, solver), mixing) < 1e-6


@pytest.mark.parametrize("solver", ["jacobi", "fixed-point"])
def test_the_papers_solvers_leave_a_saddle_that_they_are_started_at(solver):
    stack = np.array([[[0.5, 0.3], [0.3, 0.5]]])
    found = SOLVERS[solver](stack, np.eye(2), Stopping())
    assert found.converged
    assert off_diagonal(stack, found.matrix) < 1e-9


def test_the_fast_solver_leaves_a_start_at_the_worst_angle():
    # The two hollow matrices cancel in the combination that gives the start.
    stack = np.array([[[1.0, 0], [0, -1]], [[0, 1], [1, 0]], [[0, -1], [-1, 0]]])
    assert criterion(stack, leading_eigenvectors(stack)) == pytest.approx(2)
    assert criterion(stack, joint_diagonalize(stack)) == pytest.approx(4)


def test_moves_that_do_not_shrink_are_far_from_their_limit_unless_they_are_rounding():
    assert distance_left([2e-8, 1e-8]) == pytest.approx(sum(1e-8 / 2**n for n in range(50)))
    assert distance_left([1e-8, 1e-8]) > 1e-5
    assert distance_left([1e-15, 1e-15]) < 1e-14


def test_a_guess_at_the_curvature_that_is_far_too_flat_still_climbs():
    rng = np.random.default_rng(0)
    mixing = rotation(3, rng)
    stack = mixed(mixing, rng)

    def bold(rows):
        return fast.expansion(stack, rows)._replace(precondition=lambda gradient: 1e6 * gradient)

    start = expm(np.array([[0, 0.2, 0], [-0.2, 0, 0], [0, 0, 0]])) @ mixing.T
    assert distance(ascend(bold, start, Stopping(max_iter=20)).matrix, mixing) < 0.01


def test_a_step_along_which_the_criterion_curved_upwards_does_not_turn_the_next_downhill():
    gradient = np.array([1.0, 0.0])
    memory = Memory()
    memory.remember(step=gradient, change=-gradient)
    assert memory.step_from(Expansion(0.0, gradient, lambda flat: flat, 0.0)) @ gradient > 0


def test_the_search_of_a_rugged_stack_finds_what_many_climbs_do():
    rng = np.random.default_rng(6)
    stack = symmetric(rng, 12, 10)
    climbs = [fast.solve(stack, rotation(10, rng), Stopping(1e-4)).matrix for _ in range(20)]
    best = max(criterion(stack, rows) for rows in climbs)
    assert criterion(stack, joint_diagonalize(stack)) > best * (1 - 1e-6)


def test_the_fast_solver_is_not_below_jacobi_on_rugged_stacks():
    rng = np.random.default_rng(0)
    gaps, single = [], []
    for size in [2, 3, 4, 6] + [8, 10, 12] * 10:
        stack = symmetric(rng, 12, size)
        reference = criterion(stack, joint_diagonalize(stack, "jacobi", tol=0.01))
        gaps.append(1 - criterion(stack, joint_diagonalize(stack)) / reference)
        one_climb = fast.solve(stack, leading_eigenvectors(stack), Stopping()).matrix
        single.append(1 - criterion(stack, one_climb) / reference)
    assert max(gaps) < 1e-5 < max(single)


def test_well_separated_sources_are_not_searched():
    rng = np.random.default_rng(0)
    stack = mixed(rotation(12, rng), rng, noise=0.05)
    assert not len(PairTurns(stack, joint_diagonalize(stack)).rugged_rows())


@pytest.mark.parametrize("degrees", [5, 20, 35, 40, 44])
def test_a_pairs_step_is_near_its_best_angle_even_where_the_criterion_is_flat(degrees):
    here = fast.expansion(np.diag([1.0, -1.0])[None], turned(degrees))
    step = np.abs(here.precondition(here.gradient)).max()
    assert step == pytest.approx(np.radians(degrees), rel=0.3)


def test_one_step_that_is_far_smaller_than_the_last_does_not_pass_for_convergence():
    # The first step is exact for the large entry, and goes half the way for the small one.
    top = np.array([[1, 0.5, 1e-4], [0, 1, 0], [0, 0, 1]])
    shares = np.array([[1, 1, 0.5], [1, 1, 1], [1, 1, 1]]).ravel()

    def bowl(matrix):
        gradient = (top - matrix).ravel()
        return Expansion(-gradient @ gradient / 2, gradient, lambda flat: shares * flat, 0.0)

    np.testing.assert_allclose(ascend(bowl, np.eye(3), Stopping(1e-7)).matrix, top, atol=1e-7)


def test_rugged_rows_are_searched_only_if_they_hold_enough_of_the_criterion():
    noise = symmetric(np.random.default_rng(0), 30, 6)
    for source, worthwhile in [(1.0, True), (1000.0, False)]:
        stack = np.array([block_diag(source, matrix) for matrix in noise])
        turns = PairTurns(stack, joint_diagonalize(stack))
        assert (len(turns.rugged_rows()) > 0) == worthwhile


def test_a_search_that_comes_back_to_the_same_peak_reports_nothing():
    stack = symmetric(np.random.default_rng(0), 30, 4)
    peak = joint_diagonalize(stack, tol=1e-4)
    turns = PairTurns(stack, peak)
    assert len(turns.rugged_rows())
    assert higher_peak(stack, turns, lambda *problem: fast.solve(*problem[:2], Stopping())) is None


def test_a_search_that_can_afford_one_restart_is_not_below_jacobi_either(monkeypatch):
    monkeypatch.setattr("lagsep.solvers.peaks._RESTARTS", 1)
    rng = np.random.default_rng(0)
    gains = []
    for _ in range(20):
        stack = mixed(rotation(12, rng), rng, 6, noise=0.7)
        reference = criterion(stack, joint_diagonalize(stack, "jacobi", tol=0.05))
        turns = PairTurns(stack, joint_diagonalize(stack, tol=1e-4))
        if len(turns.rugged_rows()):
            gains.append(turns.value - reference)
    assert min(gains) >= 0


# Deflation


def test_a_row_on_the_flank_of_a_weak_source_does_not_leap_to_a_strong_one():
    stack = np.diag([1.0, -2.0])[None]
    for degrees in range(35):  # The valley between them is at 35.3 degrees.
        rows = deflation.refine(stack, turned(degrees), Stopping()).matrix
        np.testing.assert_allclose(np.abs(rows), np.eye(2), atol=1e-7)


def test_no_step_of_a_row_goes_downhill_from_a_peak_that_is_narrower_than_a_step():
    stack = np.diag([0.02, -1.0])[None]  # The peak is 8 degrees from its valleys.
    for degrees in np.arange(1, 8, 0.1):
        row = deflation.refine(stack, turned(degrees), Stopping(max_iter=1)).matrix[:1]
        assert criterion(stack, row) > criterion(stack, turned(degrees)[:1])


# ACDC


def residual(stack, mixing):
    outers = np.einsum("ai,bi->abi", mixing, mixing).reshape(-1, len(mixing))
    return np.linalg.lstsq(outers, stack.reshape(len(stack), -1).T)[1].sum()


def test_acdc_ends_where_plain_alternation_does():
    rng = np.random.default_rng(0)
    mixing = np.eye(4) + 0.3 * rng.standard_normal((4, 4))
    stack, columns = mixed(mixing, rng, noise=0.1), np.eye(4)
    for _ in range(300):
        columns = acdc.sweep(stack, columns)
    assert distance(joint_diagonalize(stack, "acdc"), columns.T) < 1e-6


def test_acdc_finds_the_least_squares_fit():
    rng = np.random.default_rng(1)
    mixing = rng.standard_normal((5, 5))
    stack = mixed(mixing, rng, noise=0.05)
    found = np.linalg.inv(joint_diagonalize(stack, "acdc"))
    nearby = [found + 1e-4 * rng.standard_normal((5, 5)) for _ in range(30)]
    assert residual(stack, found) < min(residual(stack, other) for other in [mixing, *nearby])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("trouble", ["units", "conditioning", "weights", "two matrices"])
def test_acdc_diagonalises_badly_scaled_stacks(trouble, seed):
    rng = np.random.default_rng(seed)
    mixing = rng.standard_normal((6, 6))
    if trouble == "units":
        mixing *= np.geomspace(1e-13, 1e3, 6)[:, None]
    if trouble == "conditioning":
        mixing = rotation(6, rng) * np.geomspace(1, 1e4, 6) @ rotation(6, rng)
    stack = mixed(mixing, rng, 2 if trouble == "two matrices" else 8)
    if trouble == "weights":
        stack *= np.geomspace(1e-8, 1e8, 8)[:, None, None]
    assert distance(joint_diagonalize(stack, "acdc"), mixing) < 1e-6


def test_acdc_on_a_noisy_stack_is_as_accurate_in_any_units():
    rng = np.random.default_rng(0)
    mixing, units = np.eye(5) + 0.3 * rng.standard_normal((5, 5)), np.geomspace(1e-9, 1e3, 5)
    stack = mixed(mixing, rng, noise=0.01)
    plain = distance(joint_diagonalize(stack, "acdc"), mixing)
    scaled = joint_diagonalize(stack * units * units[:, None], "acdc")
    assert distance(scaled * units, mixing) < 2 * plain < 0.05


@pytest.mark.parametrize("size", [3, 4, 5])
def test_acdc_converges_though_one_noisy_matrix_outweighs_the_rest(size):
    rng = np.random.default_rng(0)
    mixing = np.eye(size) + 0.3 * rng.standard_normal((size, size))
    stack = mixed(mixing, rng, noise=0.01)
    stack[0] *= 1e8
    assert acdc.solve(stack, None, Stopping(max_iter=300)).converged


def test_sweeps_keep_acdc_from_stalling_far_from_its_start():
    solved = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        mixing = rng.standard_normal((4, 4))
        found = acdc.refine(mixed(mixing, rng), np.eye(4), Stopping(1e-5, 110))
        solved += distance(found.matrix, mixing) < 0.01
    assert solved >= 17


def test_acdc_stops_at_a_loose_tolerance_though_a_sweep_would_still_gain_a_little():
    rng = np.random.default_rng(0)
    mixing = np.eye(4) + 0.3 * rng.standard_normal((4, 4))
    stack = mixed(mixing, rng, noise=0.1)
    near = joint_diagonalize(stack, "acdc") + 1e-3 * rng.standard_normal((4, 4))
    assert acdc.refine(stack, near, Stopping(0.01)).n_iter == 1


def test_acdc_finds_an_exact_fit_of_an_ill_conditioned_stack_whatever_the_tolerance():
    rng = np.random.default_rng(0)
    for _ in range(5):
        mixing = rotation(5, rng) * np.geomspace(1, 1e3, 5) @ rotation(5, rng)
        assert distance(joint_diagonalize(mixed(mixing, rng, 2), "acdc", tol=1e-3), mixing) < 1e-9


def test_acdc_has_a_step_to_take_where_two_columns_have_met():
    stack = np.array([np.diag([1.0, 2.0]), np.diag([2.0, 1.0])])
    here = acdc.expansion(stack, np.array([[1.0, 0.0], [1.0, 0.0]]))
    assert np.isfinite(here.precondition(here.gradient)).all()


def test_acdc_makes_no_step_out_of_the_rounding_between_twins():
    rng = np.random.default_rng(0)
    columns = rotation(3, rng)
    here = acdc.expansion(columns.T * rng.standard_normal((8, 1, 1)) @ columns, columns)
    assert np.abs(here.precondition(here.gradient)).max() < 1e-4


@every_solver
@pytest.mark.parametrize("cause", ["dead channels", "fewer sources"])
def test_a_noisy_stack_that_is_singular(solver, cause):
    rng = np.random.default_rng(0)
    stack = np.pad(mixed(rotation(4, rng), rng, noise=0.01), [(0, 0), (0, 2), (0, 2)])
    if cause == "fewer sources":
        turn = rotation(6, rng)
        stack = turn @ stack @ turn.T
    rows = joint_diagonalize(stack, solver)
    assert off_diagonal(stack, rows) < 0.05
    assert np.linalg.cond(rows) < 10
