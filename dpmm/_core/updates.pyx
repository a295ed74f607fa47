"""The Gibbs updates of the components' parameters, the hyperparameters and the concentration."""

from numpy.random cimport bitgen_t

from .move cimport Move

from .capabilities import Capability


cdef class ParameterUpdate(Move):
    def __init__(self):
        super().__init__("parameters")
        self.samples_parameters = True

    cdef int apply(self, bitgen_t* bits) except -1 nogil:
        return self.state.sample_parameters(bits)


cdef class HyperparameterUpdate(Move):
    """It conditions on the components' parameters, so it must follow a ParameterUpdate."""

    def __init__(self):
        super().__init__("hyperparameters", Capability.HYPERPARAMETERS)

    cdef int apply(self, bitgen_t* bits) except -1 nogil:
        return self.state.family.update_hyperparameters(self.state.active_slots, self.state.component_count, bits)


cdef class ConcentrationUpdate(Move):
    def __init__(self):
        super().__init__("concentration")

    cdef int apply(self, bitgen_t* bits) except -1 nogil:
        self.state.partition_prior.update_alpha(self.state.list_sizes(), self.state.component_count, bits)
        return 0
