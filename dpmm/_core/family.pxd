"""The contract between moves and component families. It is the same for every instruction set.

A kernel holds components in numbered *slots*. A slot has the sufficient statistics of its rows and, once they have been
sampled, parameters. The two change independently.

Scoring is by *tile*: `lane_count` rows, with cell (lane, column) at `tile[column * lane_count + lane]`. A `score_*`
method writes one log density per lane to `out` and returns 1. If every lane's log density is below its `floor`, it may
return 0 instead. `work` is scratch memory of the size of a tile. Zero density is `LOG_ZERO`, from scalar.pxd.

Methods that a subclass does not override raise NotImplementedError, unless a default is stated. The optional ones are
grouped under the `dpmm.Capability` that declares them. Integer results are -1 on error, and otherwise 0 unless stated.
"""

cimport cython
from numpy.random cimport bitgen_t

from .arena cimport Arena
from .table cimport Table


cdef enum:
    MAX_LANES = 32  # the bits in a lane mask


cdef class FamilyKernel:
    # Set by __init__(capabilities, parameter_size, predictive_size).
    cdef readonly object capabilities
    cdef readonly int parameter_size  # doubles that save_parameters writes
    cdef readonly int predictive_size  # doubles that write_predictive writes
    cdef int lane_auxiliary_size  # doubles per lane that score_lane_auxiliaries writes to `variates`
    # Whether update_hyperparameters also samples parameters that all components share. Each slot saves a copy of them.
    cdef readonly bint has_shared_parameters
    cdef readonly bint is_discrete  # whether every score is a log probability, so at most 0; False by default
    cdef int version  # incremented whenever the hyperparameters change; starts at 1
    cdef Arena arena

    # Set by the state, before `allocate_slots` is called.
    cdef Table table
    cdef const int* labels  # each row's slot, or -1

    # The learned hyperparameters, which are traced, checkpointed and restored through these pointers.
    cdef readonly dict trace_sizes
    cdef double** traced_values
    cdef int traced_count, traced_capacity

    @cython.final
    cdef int register_trace(self, str name, double* values, int count) except -1  # consecutive calls may share a name

    # List the rows whose label is `slot` and return their number, for updates that need per-row latent variables.
    @cython.final
    cdef int list_rows(self, int slot, int* rows) noexcept nogil

    # ---- Required

    cdef int allocate_slots(self, int capacity) except -1  # called once; slots are numbered below `capacity`
    cdef int initialize_slot(self, int slot) except -1  # called before a slot's first use; by default, does nothing

    cdef int clear_statistics(self, int slot) except -1 nogil
    # `will_rescore` is a hint that score_predictive comes next.
    cdef int add_row(self, int slot, int row, bint will_rescore) except -1 nogil
    cdef int add_rows(self, int slot, const int* rows, int count) except -1 nogil  # by default, with add_row
    # Return 1, or 0 if cancellation has corrupted the statistics, which the caller then rebuilds.
    cdef int remove_row(self, int slot, int row, bint will_rescore) except -1 nogil

    # Update the parameters given the statistics. Those that compute_log_evidence integrates out must be sampled first,
    # without using their current values.
    cdef int sample_parameters(self, int slot, bitgen_t* bits) except -1 nogil
    cdef int sample_slots(self, const int* slots, int count, bitgen_t* bits) except -1 nogil  # by default, one by one
    cdef int save_parameters(self, int slot, double* out) except -1 nogil
    cdef int load_parameters(self, int slot, const double* values) except -1 nogil

    # Write the parameters of the density with which a stored draw predicts; for an empty slot, the prior predictive.
    cdef int write_predictive(self, int slot, double* out, bitgen_t* bits) except -1 nogil
    # The slot's term in the log_joint trace. By default, compute_log_evidence.
    cdef double compute_log_joint(self, int slot) except? -1 nogil

    # ---- PREDICTIVE

    # The density of each row given the slot's other rows. Bit i of `members` is set if lane i is in the statistics; the
    # only row of a slot may get any finite score. An empty slot gives the prior predictive.
    cdef int score_predictive(
        self, int slot, const double* tile, unsigned members, const double* floor, double* work, double* out
    ) except -1 nogil

    # Make score_predictive use what write_predictive wrote. Only `score_stored` needs it.
    cdef int load_predictive(self, int slot, const double* values) except -1 nogil

    # Express the parameters as the standard variates from which sample_parameters would have made them. Those are
    # independent of the partition, so this slot's next sample_parameters may reflect them, which is overrelaxation.
    # Until then, no move conditions on the parameters. By default, it does nothing.
    cdef int standardize_parameters(self, int slot) except -1 nogil

    # ---- LIKELIHOOD

    # The density under the slot's parameters. It may be called from several threads at once.
    cdef int score_component(
        self, int slot, const double* tile, const double* floor, double* work, double* out
    ) except -1 nogil

    # The same with no floor, plus `log_mass`, for `count` tiles that start `stride` doubles apart. The scores are
    # consecutive in `out`. By default, it calls score_component.
    cdef int score_tiles(
        self, int slot, const double* tiles, int count, int stride, double log_mass, double* work, double* out
    ) except -1 nogil

    # An *auxiliary* is an empty slot that holds some parameters and integrates the others out. The defaults hold all of
    # them: they call sample_parameters and score_component, and the conversions do nothing.
    cdef int sample_auxiliary(self, int slot, bitgen_t* bits) except -1 nogil
    cdef int score_auxiliary(self, int slot, const double* tile, double* work, double* out) except -1 nogil
    cdef int convert_to_auxiliary(self, int slot) except -1 nogil  # after the slot has lost its last row
    cdef int convert_to_component(self, int slot, bitgen_t* bits) except -1 nogil  # after it has gained its first

    # ---- LANE_AUXILIARIES

    # Score each lane under its own auxiliary, sampling only the `variates` that the score depends on.
    cdef int score_lane_auxiliaries(
        self, const double* tile, double* variates, bitgen_t* bits, double* work, double* out
    ) except -1 nogil
    # Sample the rest of the auxiliary that was scored for `row`, and store it in `slot`.
    cdef int complete_lane_auxiliary(self, int slot, int row, const double* variates, bitgen_t* bits) except -1 nogil

    # ---- SPLIT_MERGE. Without PREDICTIVE, score_predictive may be any approximation, for slots that have rows.

    cdef int merge_statistics(self, int slot, int first, int second) except -1 nogil
    # Sample the parameters that compute_log_evidence cannot integrate out. By default, there are none.
    cdef int propose_parameters(self, int slot, bitgen_t* bits) except -1 nogil
    # The log of the joint density of the slot's rows and those parameters, over the density of proposing them.
    cdef double compute_log_evidence(self, int slot) except? -1 nogil

    # ---- HYPERPARAMETERS

    # Update the registered values given these slots' parameters, and then call refresh_hyperparameters.
    cdef int update_hyperparameters(self, const int* slots, int count, bitgen_t* bits) except -1 nogil
    # Recompute whatever depends on them. An override must call this default, which increments `version`.
    cdef int refresh_hyperparameters(self) except -1 nogil

    # ---- IMPUTATION. `recorded` is the row as given, with NaN where a cell is missing.

    # The log density of the cells that are not missing, under the slot's parameters.
    cdef double score_observed(self, int slot, const double* values, const double* recorded) except? -1 nogil
    # Sample the missing cells of `values`, and then update the interval-censored ones. Cell a is at most margins[2a]
    # below its recorded value, and at most margins[2a + 1] above it. A margin can be infinite.
    cdef int impute_row(
        self, int slot, double* values, const double* recorded, const double* margins, bitgen_t* bits
    ) except -1 nogil

    # score_component of a single row. `tile` is scratch memory of the size of two tiles.
    @cython.final
    cdef double score_row(self, int slot, const double* values, double* tile) except? -1 nogil

    # ---- Screening, which only saves time. The default keeps every slot.

    cdef int prepare_screen(self, const int* slots, int count, bint is_predictive) except -1 nogil
    # Set `keep[k]` to 0 only if, in every lane, the score of `slots[k]` plus `log_masses[slots[k]]` is below the floor,
    # and otherwise to 1. `slots` is a prefix of those prepared, and the flag of a slot that holds one of the tile's
    # rows is ignored. It may be called from several threads at once.
    cdef int screen_slots(
        self, const int* slots, int count, const double* log_masses, const double* tile, const double* floor,
        double* work, int* keep,
    ) except -1 nogil

    # ---- Leave-one-out densities. The default is score_predictive with PREDICTIVE, and otherwise score_component.

    cdef bint has_predictive
    cdef int prepare_leave_one_out(self, int slot) except -1 nogil
    cdef int score_leave_one_out(
        self, int slot, const double* tile, unsigned members, const double* floor, double* work, double* out
    ) except -1 nogil
