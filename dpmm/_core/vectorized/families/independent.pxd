"""The independent base measure, μ ~ N(ξ, R⁻¹) independently of S."""

from numpy.random cimport bitgen_t

from .density cimport Density
from .gaussian cimport Component
from .mean_prior cimport IndependentMeanPrior
from .wishart cimport WishartKernel


cdef class IndependentKernel(WishartKernel):
    cdef IndependentMeanPrior mean_prior
    cdef bint samples_mean, samples_precision  # the parameters that an auxiliary holds

    cdef void build_predictive_given_mean(self, Density* density, const Component* component) noexcept nogil
    cdef void sample_mean(self, Component* component, bitgen_t* bits) noexcept nogil
    cdef void sample_precision_given_mean(self, Component* component, bitgen_t* bits) noexcept nogil
