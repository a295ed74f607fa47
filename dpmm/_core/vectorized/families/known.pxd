from .density cimport Density
from .gaussian cimport Component, GaussianKernel
from .mean_prior cimport IndependentMeanPrior


cdef class KnownCovarianceKernel(GaussianKernel):
    cdef IndependentMeanPrior mean_prior
    cdef Density noise_density  # N(0, Σ), where Σ is every component's covariance
    cdef double* covariance
    cdef double* precision

    cdef void finalize_noise(self) noexcept nogil  # after the factor of `noise_density` has changed
    # Set the likelihood's covariance to Σ, and return its location for the caller to fill.
    cdef double* reset_likelihood(self, Component* component) noexcept nogil
