"""SSC, LSR and their mix: the closed form, and what the two iterative kernels need."""

import math
from typing import NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse as sp

from covey._dictionary import LESS_MEMORY, Dictionary
from covey._memory import require_memory
from covey._native import kernels
from covey._runtime import serial_blas
from covey._typing import Floats, Integers, Rows

# Per row, ADMM takes about this many times n × rank operations of the kind that the working-set
# solver takes support³ of.
_ADMM_COST = 90
# With more than one feature to this many rows, looking inner products up beats computing them.
_ROWS_PER_FEATURE = 16
# ADMM's relative residual must be this share of `tol` for the objective to be within about `tol`.
RESIDUAL_PER_TOL = 0.1
_BLOCK_ENTRIES = 2**18


class Settings(NamedTuple):
    fidelity: float
    l1_ratio: float
    tol: float
    max_iter: int


class Solution(NamedTuple):
    coefficients: Rows
    n_iter: int = 1
    unconverged: int = 0
    """The number of rows that `max_iter` stopped."""


def least_squares(dictionary: Dictionary, fidelity: float) -> Solution:
    """LSR. With M = (I + λK)⁻¹, restricted to sums of zero if affine, C is I − M / diag(M)."""
    dictionary.require_squares(2, np.float64)
    weight = fidelity / dictionary.unit
    basis, eigenvalues = dictionary.constrained_spectrum()
    factor = basis / np.sqrt(1 + 1 / (weight * eigenvalues))
    C = dictionary.products(factor, factor)
    # 1 - diag(C) cancels where a row is independent of the others, so sum its parts instead.
    squares = np.square(basis)
    outside = np.maximum(1 - squares.sum(axis=1), 0) if len(eigenvalues) < len(basis) else 0
    C /= (outside + (squares / (1 + weight * eigenvalues)).sum(axis=1))[:, None]
    np.fill_diagonal(C, 0)
    return Solution(C.astype(dictionary.dtype, copy=False))


def local_least_squares(dictionary: Dictionary, atoms: Integers, fidelity: float) -> Solution:
    """LSR of each row on its own few atoms, with λ raised by the share of atoms left out."""
    n, count = atoms.shape
    ridge = dictionary.unit / fidelity * count / n
    values = np.empty(atoms.shape, dictionary.dtype)
    step = max(1, _BLOCK_ENTRIES // (count * max(count, dictionary.width)))
    for begin in range(0, n, step):
        block = slice(begin, begin + step)
        rows = dictionary.matrix[block, :, None].astype(np.float64)
        near = dictionary.matrix[atoms[block]].astype(np.float64, copy=False)
        if dictionary.affine:
            near -= rows.mT
        with serial_blas():
            right = np.ones((len(near), count, 1)) if dictionary.affine else near @ rows
            found = np.linalg.solve(near @ near.mT + ridge * np.eye(count), right)[..., 0]
        values[block] = found / found.sum(axis=1, keepdims=True) if dictionary.affine else found
    edges = values.ravel(), (np.repeat(np.arange(n), count), atoms.ravel())
    return Solution(sp.csr_array(edges, (n, n)))


def working_set(
    dictionary: Dictionary, settings: Settings, *, may_decline: bool
) -> Solution | None:
    """The working-set solver. If it `may_decline`, None says that ADMM would be faster."""
    n, width = dictionary.size, dictionary.width
    weight = settings.fidelity / dictionary.unit
    # float32 serves where its error in the optimality conditions stays below the tolerance.
    rounding = 2 * float(np.finfo(np.float32).eps) * math.sqrt(1 if dictionary.is_gram else width)
    error = rounding * weight * dictionary.squared_lengths.max()
    dtype = np.float32 if error <= settings.tol * settings.l1_ratio else np.float64
    is_gram = dictionary.is_gram or width * _ROWS_PER_FEATURE >= n
    found = kernels.subspace.working_set(
        dictionary.gram(dtype) if is_gram else dictionary.matrix.astype(dtype, copy=False),
        is_gram,
        dictionary.affine,
        int(math.cbrt(_ADMM_COST * n * min(n, width))) if may_decline else n,
        settings.l1_ratio,
        weight,
        settings.tol,
        settings.max_iter,
        dictionary.job,
    )
    return None if found is None else Solution(found[0].astype(dictionary.dtype), *found[1:])


def admm(dictionary: Dictionary, settings: Settings, *, sparse_noise: bool) -> Solution:
    if settings.l1_ratio == 0:
        dictionary.require_squares(4, np.float64)
    if sparse_noise:
        basis, noise_weight, is_complement = _constraint_basis(dictionary, settings.fidelity)
        eigenvalues = np.full(basis.shape[1], np.inf)
    else:
        basis, eigenvalues = dictionary.constrained_spectrum()
        noise_weight, is_complement = 0.0, False
    C, n_iter, unconverged = kernels.subspace.admm(
        basis.astype(dictionary.dtype, order="C", copy=False),
        eigenvalues / dictionary.unit,
        dictionary.size,
        noise_weight,
        is_complement,
        settings.l1_ratio,
        settings.fidelity,
        settings.tol * RESIDUAL_PER_TOL,
        settings.max_iter,
        dictionary.job,
    )
    if dictionary.affine:  # The sparse iterate meets the constraint only to the tolerance.
        sums = C.sum(axis=1)
        C.data /= np.repeat(np.where(sums > 0, sums, 1), np.diff(C.indptr))
    return Solution(C.toarray() if settings.l1_ratio == 0 else C, n_iter, unconverged)


def _constraint_basis(dictionary: Dictionary, fidelity: float) -> tuple[Floats, float, bool]:
    """For X = CX + E: the smaller orthonormal basis, of the constraints or of what they leave free.

    Each feature adds an atom for its noise. The atoms' length changes only how fast ADMM converges.
    """
    n, d = dictionary.size, dictionary.width
    task = f"Sparse noise on {n:,} rows of {d:,} features"
    require_memory(4 * 8 * (n + d) * min(n, d), task, LESS_MEMORY)
    weight = fidelity / dictionary.mean_length(1)
    atom_length = math.sqrt(math.sqrt(dictionary.unit) / weight)
    rows = dictionary.matrix.astype(np.float64) / atom_length
    is_complement = d > n
    if is_complement:
        moves = (np.eye(n) - 1 / n)[:, 1:] if dictionary.affine else np.eye(n)
        # Centred rows sum to zero, so the 1 / n in a move adds no noise.
        spanning = np.r_[moves, -rows[n - moves.shape[1] :].T]
    else:
        spanning = np.r_[rows, np.eye(d)]
        if dictionary.affine:
            spanning = np.column_stack([np.arange(n + d) < n, spanning])
    with serial_blas():
        basis = scipy.linalg.qr(spanning, mode="economic", check_finite=False)[0]
    return basis, weight * atom_length, is_complement
