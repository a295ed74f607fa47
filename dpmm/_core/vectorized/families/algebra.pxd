"""Small-matrix algebra, so that one family serves both full and diagonal covariances."""

from numpy.random cimport bitgen_t

from dpmm._core.arena cimport Arena

from ..simd cimport lane_mask, vec
from .density cimport Density


cdef class Algebra:
    # Symmetric matrices and their factors, each packed into `size` doubles.
    #
    # The factor of a covariance-like matrix C holds a unit lower triangle U and a diagonal D, with C⁻¹ = UᵀDU.
    # Distances then need no triangular solve, and a rank-one update needs no square root and keeps D positive.
    cdef readonly int d, size
    cdef int block_size  # the number of mutually dependent columns: d, or 1 for diagonal matrices
    cdef int* diagonal_indices  # of the packed entries
    cdef double* first_scratch
    cdef double* second_scratch
    cdef double* scale_scratch  # of `size` doubles
    cdef Arena arena

    cdef int allocate_density(self, Density* density) except -1
    cdef void copy_density(self, Density* target, const Density* source) noexcept nogil
    cdef void set_matrix(self, Density* density, const double* matrix) noexcept nogil
    cdef double compute_log_determinant(self, const double* factor) noexcept nogil  # log |C|
    # (x - location)ᵀ C⁻¹ (x - location).
    cdef double compute_distance(self, const double* factor, const double* x, const double* location) noexcept nogil
    # C⁻¹ x, plus Gaussian noise of covariance C⁻¹ unless `bits` is NULL.
    cdef void solve(self, const double* factor, const double* x, double* out, bitgen_t* bits) noexcept nogil
    cdef void multiply(self, const double* matrix, const double* x, double* out) noexcept nogil
    cdef double compute_product_trace(self, const double* left, const double* right) noexcept nogil
    # The log multivariate gamma function in a Wishart's normalizer, without its constant.
    cdef double compute_log_multigamma(self, double dof) noexcept nogil
    # Sample from N(0, scale² C).
    cdef void sample_deviation(self, const double* factor, double scale, double* out, bitgen_t* bits) noexcept nogil
    # In place: the new UᵀDU is Wishart, with the old one as its scale matrix.
    cdef void sample_wishart(self, double* factor, double dof, bitgen_t* bits) noexcept nogil
    # Overrelax the variates of a Wishart with `previous_dof`, and make them those of one with `dof`.
    cdef void reflect_variates(self, double* variates, double previous_dof, double dof, bitgen_t* bits) noexcept nogil
    # Add the columns' products with each other. Each has `count` vectors, and they start `stride` vectors apart.
    cdef void add_products(self, double* matrix, const vec* columns, int count, int stride) noexcept nogil
    # Score `count` tiles that start `stride` vectors apart, with no floor.
    cdef void score_tiles(
        self, const Density* density, const vec* tiles, int count, int stride, vec* work, vec* out
    ) noexcept nogil
    # As FamilyKernel.screen_slots, given each slot's density.
    cdef void screen(
        self, Density** densities, const int* slots, int count, const double* log_masses, const vec* tile, vec floor,
        vec* work, int* keep,
    ) noexcept nogil

    # ---- Supplied by a subclass. The base class cannot be instantiated.

    cdef void factorize(self, const double* matrix, double* factor) noexcept nogil  # the two may be the same array
    cdef void compute_matrix(self, const double* factor, double* matrix) noexcept nogil  # C
    cdef void compute_inverse(self, const double* factor, double* matrix) noexcept nogil  # C⁻¹
    cdef void whiten(self, const double* factor, const double* x, double* out) noexcept nogil  # √D U x
    cdef void whiten_transposed(self, const double* factor, const double* x, double* out) noexcept nogil  # Uᵀ √D x
    cdef double multiply_row(self, const double* matrix, int row, const double* x) noexcept nogil
    cdef void add_outer(self, double* matrix, double weight, const double* x) noexcept nogil
    # Add weight · x xᵀ to the density's matrix. If too many digits cancel, return False and leave it undefined.
    cdef bint update_factor(self, Density* density, double weight, const double* x) noexcept nogil
    cdef void unwhiten(self, const double* factor, double* x) noexcept nogil  # invert `whiten`, in place
    # Bartlett's decomposition, in place. Variates are packed as a matrix is, with chi-squares on the diagonal and
    # normals below it. They become a factor whose UᵀDU is Wishart, with that of `scale` as its scale matrix.
    cdef void apply_variates(self, const double* scale, double* variates) noexcept nogil
    cdef void extract_variates(self, const double* scale, double* factor) noexcept nogil  # the inverse
    # As FamilyKernel's score methods. Only a Student-t density can have `members`.
    cdef bint score(
        self, const Density* density, const vec* tile, lane_mask members, vec floor, vec* work, vec* out
    ) noexcept nogil
    # The marginal log density of the cells that are not NaN in `recorded`. `inverse` is the density's C⁻¹.
    cdef double score_observed(
        self, const Density* density, const double* inverse, const double* row, const double* recorded
    ) noexcept nogil
    # Sample the other cells given those, under a Gaussian density.
    cdef void sample_missing(
        self, const Density* density, const double* inverse, double* row, const double* recorded, bitgen_t* bits
    ) noexcept nogil
    # Directly after score_observed: the log of an unbiased estimate of the probability of the censored cells, given the
    # observed ones. Cell a, which was NaN, is below or above `limits[a]` if `sides[a]` is -1 or 1.
    cdef double score_censored(
        self, const Density* density, const double* inverse, const double* sides, const double* limits, bitgen_t* bits
    ) noexcept nogil
