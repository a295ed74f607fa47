"""What all Gaussian families share: running moments, sampled parameters, and latent cells."""

from numpy.random cimport bitgen_t

from dpmm._core.family cimport FamilyKernel
from dpmm._core.scalar cimport LOG_ZERO

from ..simd cimport broadcast, vec
from .algebra cimport Algebra
from .density cimport Density


cdef struct Component:
    int count
    double weight  # the sum of the rows' weights
    int version  # of the hyperparameters under which `predictive` was built; STALE if it must be rebuilt
    double variate_dof  # if not 0, `likelihood` holds the standard variates of a posterior with this dof
    double* mean  # of the rows
    double* scatter
    double* precision  # of `likelihood`, as a matrix
    Density predictive  # of a further row; for an auxiliary, of its first
    Density left_out  # of a member given the others, for a family whose `predictive` cannot give that
    Density likelihood  # under the sampled parameters


cdef enum:
    STALE = 0
    BATCH_ROWS = 128


cdef class GaussianKernel(FamilyKernel):
    cdef int d
    cdef bint is_weighted  # if so, column d has the log of a factor on each row's precision; otherwise the weight is 1
    cdef Algebra algebra
    cdef Component** components  # by slot
    cdef Density** screen_densities
    cdef double* prior_covariance  # W, the inverse of a component's prior mean precision
    cdef double* residual  # this and the next three are scratch
    cdef double* vector
    cdef double* matrix
    cdef double* batch  # scratch of BATCH_ROWS values per column
    cdef Density scratch_density

    cdef void finalize_likelihood(self, Component* component) noexcept nogil  # after its factor has changed
    # As impute_row, under this Gaussian density and its precision matrix.
    cdef void impute_cells(
        self, const Density* density, const double* precision, double* values, const double* recorded,
        const double* margins, bitgen_t* bits,
    ) noexcept nogil

    # ---- Supplied by a subclass, besides the rest of the family contract

    cdef void build_predictive(self, Component* component) noexcept nogil
    # Update `predictive` for one row added (sign 1) or removed (-1), after `count` has changed. Return False to have it
    # rebuilt instead, as the default does.
    cdef bint update_predictive(self, Component* component, const double* row, int sign) noexcept nogil
    # Set `predictive` to the density that write_predictive stores. By default, that is the usual one.
    cdef void build_stored_predictive(self, Component* component, bitgen_t* bits) noexcept nogil


cdef inline Density* get_predictive(GaussianKernel kernel, Component* component) noexcept nogil:
    if component.version != kernel.version:
        kernel.build_predictive(component)
        component.version = kernel.version
    return &component.predictive


cdef inline void score_density(
    GaussianKernel kernel, const Density* density, const vec* tile, vec* work, vec* out
) noexcept nogil:
    """Score a tile with no floor."""
    if not kernel.algebra.score(density, tile, 0, broadcast(LOG_ZERO), work, out):
        out[0] = broadcast(LOG_ZERO)
