"""The product of kernels that are independent given the partition. Each sees a view of its own columns."""

cimport cython
from numpy.random cimport bitgen_t

from .family cimport MAX_LANES, FamilyKernel
from .scalar cimport LOG_ZERO, fill_values, has_nan

from .capabilities import Capability


cdef enum:
    BATCH_SCORES = 8 * MAX_LANES

cdef enum ScoreKind:
    PREDICTIVE, LIKELIHOOD, AUXILIARY, LEAVE_ONE_OUT

cdef struct Block:
    void* kernel
    int start, width  # of its columns
    bint takes_floor  # whether every other block is discrete, so that its score bounds the product's
    bint has_hyperparameters, has_imputation


@cython.final
cdef class ProductKernel(FamilyKernel):
    """Its columns, parameters and predictive are those of `kernels`, in order.

    `trace_names` has, for each kernel, a mapping from the names of its traces to their names here.
    """

    cdef list kernels
    cdef Block* blocks
    cdef int block_count
    cdef double* scratch_tiles

    def __init__(self, list kernels, widths, trace_names):
        cdef FamilyKernel kernel
        cdef int b, i, start = 0
        capabilities = ~Capability.LANE_AUXILIARIES
        for kernel in kernels:
            capabilities &= kernel.capabilities | Capability.HYPERPARAMETERS | Capability.IMPUTATION
        super().__init__(capabilities, 0, 0)
        self.kernels, self.block_count = kernels, len(kernels)
        self.blocks = <Block*> self.arena.allocate(self.block_count * sizeof(Block))
        continuous_count = sum([not kernel.is_discrete for kernel in kernels])
        self.is_discrete = not continuous_count
        for b, kernel in enumerate(kernels):
            self.blocks[b] = Block(
                <void*> kernel, start, widths[b], continuous_count == (not kernel.is_discrete),
                bool(kernel.trace_sizes) or kernel.has_shared_parameters, Capability.IMPUTATION in kernel.capabilities,
            )
            start += self.blocks[b].width
            self.parameter_size += kernel.parameter_size
            self.predictive_size += kernel.predictive_size
            self.has_shared_parameters |= kernel.has_shared_parameters
            i = 0
            for name, size in kernel.trace_sizes.items():
                for _ in range(size):
                    self.register_trace(trace_names[b][name], kernel.traced_values[i], 1)
                    i += 1

    cdef int allocate_slots(self, int capacity) except -1:
        cdef FamilyKernel kernel
        cdef int b
        self.scratch_tiles = self.arena.allocate_doubles(2 * self.table.d * self.table.lane_count)
        for b, kernel in enumerate(self.kernels):
            kernel.table = self.table.create_view(self.blocks[b].start, self.blocks[b].width)
            kernel.labels = self.labels
            kernel.allocate_slots(capacity)
        return 0

    cdef int initialize_slot(self, int slot) except -1:
        cdef FamilyKernel kernel
        for kernel in self.kernels:
            kernel.initialize_slot(slot)
        return 0

    # ---- Sufficient statistics

    cdef int clear_statistics(self, int slot) except -1 nogil:
        cdef int b
        for b in range(self.block_count):
            (<FamilyKernel> self.blocks[b].kernel).clear_statistics(slot)
        return 0

    cdef int add_row(self, int slot, int row, bint will_rescore) except -1 nogil:
        cdef int b
        for b in range(self.block_count):
            (<FamilyKernel> self.blocks[b].kernel).add_row(slot, row, will_rescore)
        return 0

    cdef int add_rows(self, int slot, const int* rows, int count) except -1 nogil:
        cdef int b
        for b in range(self.block_count):
            (<FamilyKernel> self.blocks[b].kernel).add_rows(slot, rows, count)
        return 0

    cdef int remove_row(self, int slot, int row, bint will_rescore) except -1 nogil:
        cdef int b
        for b in range(self.block_count):
            if not (<FamilyKernel> self.blocks[b].kernel).remove_row(slot, row, will_rescore):
                return 0
        return 1

    cdef int merge_statistics(self, int slot, int first, int second) except -1 nogil:
        cdef int b
        for b in range(self.block_count):
            (<FamilyKernel> self.blocks[b].kernel).merge_statistics(slot, first, second)
        return 0

    cdef double compute_log_joint(self, int slot) except? -1 nogil:
        cdef double total = 0
        cdef int b
        for b in range(self.block_count):
            total += (<FamilyKernel> self.blocks[b].kernel).compute_log_joint(slot)
        return total

    cdef double compute_log_evidence(self, int slot) except? -1 nogil:
        cdef double total = 0
        cdef int b
        for b in range(self.block_count):
            total += (<FamilyKernel> self.blocks[b].kernel).compute_log_evidence(slot)
        return total

    # ---- Parameters

    cdef int sample_parameters(self, int slot, bitgen_t* bits) except -1 nogil:
        return self.sample_slots(&slot, 1, bits)

    cdef int sample_slots(self, const int* slots, int count, bitgen_t* bits) except -1 nogil:
        cdef int b
        for b in range(self.block_count):
            (<FamilyKernel> self.blocks[b].kernel).sample_slots(slots, count, bits)
        return 0

    cdef int propose_parameters(self, int slot, bitgen_t* bits) except -1 nogil:
        cdef int b
        for b in range(self.block_count):
            (<FamilyKernel> self.blocks[b].kernel).propose_parameters(slot, bits)
        return 0

    cdef int standardize_parameters(self, int slot) except -1 nogil:
        """Unless every block is collapsed, the next move conditions on the parameters, so they must be kept."""
        cdef int b
        for b in range(self.block_count if self.has_predictive else 0):
            (<FamilyKernel> self.blocks[b].kernel).standardize_parameters(slot)
        return 0

    cdef int save_parameters(self, int slot, double* out) except -1 nogil:
        cdef int b
        for b in range(self.block_count):
            (<FamilyKernel> self.blocks[b].kernel).save_parameters(slot, out)
            out += (<FamilyKernel> self.blocks[b].kernel).parameter_size
        return 0

    cdef int load_parameters(self, int slot, const double* values) except -1 nogil:
        cdef int b
        for b in range(self.block_count):
            (<FamilyKernel> self.blocks[b].kernel).load_parameters(slot, values)
            values += (<FamilyKernel> self.blocks[b].kernel).parameter_size
        return 0

    cdef int write_predictive(self, int slot, double* out, bitgen_t* bits) except -1 nogil:
        cdef int b
        for b in range(self.block_count):
            (<FamilyKernel> self.blocks[b].kernel).write_predictive(slot, out, bits)
            out += (<FamilyKernel> self.blocks[b].kernel).predictive_size
        return 0

    cdef int sample_auxiliary(self, int slot, bitgen_t* bits) except -1 nogil:
        cdef int b
        for b in range(self.block_count):
            (<FamilyKernel> self.blocks[b].kernel).sample_auxiliary(slot, bits)
        return 0

    cdef int convert_to_auxiliary(self, int slot) except -1 nogil:
        cdef int b
        for b in range(self.block_count):
            (<FamilyKernel> self.blocks[b].kernel).convert_to_auxiliary(slot)
        return 0

    cdef int convert_to_component(self, int slot, bitgen_t* bits) except -1 nogil:
        cdef int b
        for b in range(self.block_count):
            (<FamilyKernel> self.blocks[b].kernel).convert_to_component(slot, bits)
        return 0

    cdef int update_hyperparameters(self, const int* slots, int count, bitgen_t* bits) except -1 nogil:
        cdef int b
        for b in range(self.block_count):
            if self.blocks[b].has_hyperparameters:
                (<FamilyKernel> self.blocks[b].kernel).update_hyperparameters(slots, count, bits)
        return FamilyKernel.refresh_hyperparameters(self)

    cdef int refresh_hyperparameters(self) except -1 nogil:
        cdef int b
        for b in range(self.block_count):
            (<FamilyKernel> self.blocks[b].kernel).refresh_hyperparameters()
        return FamilyKernel.refresh_hyperparameters(self)

    # ---- Scores

    cdef inline int add_scores(
        self, ScoreKind kind, int slot, const double* tile, unsigned members, const double* floor, double* work,
        double* out,
    ) except -1 nogil:
        cdef double scores[MAX_LANES]
        cdef double no_floor[MAX_LANES]
        cdef const double* cells
        cdef const double* own_floor
        cdef void* kernel
        cdef double* target = out
        cdef int lane_count = self.table.lane_count, b, lane, is_scored
        fill_values(no_floor, LOG_ZERO, lane_count)
        for b in range(self.block_count):
            kernel, cells = self.blocks[b].kernel, tile + self.blocks[b].start * lane_count
            own_floor = floor if floor and self.blocks[b].takes_floor else no_floor
            if kind == PREDICTIVE:
                is_scored = (<FamilyKernel> kernel).score_predictive(slot, cells, members, own_floor, work, target)
            elif kind == LIKELIHOOD:
                is_scored = (<FamilyKernel> kernel).score_component(slot, cells, own_floor, work, target)
            elif kind == AUXILIARY:
                is_scored = (<FamilyKernel> kernel).score_auxiliary(slot, cells, work, target)
            else:
                is_scored = (<FamilyKernel> kernel).score_leave_one_out(slot, cells, members, own_floor, work, target)
            if not is_scored:
                fill_values(out, LOG_ZERO, lane_count)
                return 0
            for lane in range(lane_count if b else 0):
                out[lane] += scores[lane]
            target = scores
        return 1

    cdef int score_predictive(
        self, int slot, const double* tile, unsigned members, const double* floor, double* work, double* out
    ) except -1 nogil:
        return self.add_scores(PREDICTIVE, slot, tile, members, floor, work, out)

    cdef int score_component(
        self, int slot, const double* tile, const double* floor, double* work, double* out
    ) except -1 nogil:
        return self.add_scores(LIKELIHOOD, slot, tile, 0, floor, work, out)

    cdef int score_auxiliary(self, int slot, const double* tile, double* work, double* out) except -1 nogil:
        self.add_scores(AUXILIARY, slot, tile, 0, NULL, work, out)
        return 1

    cdef int score_leave_one_out(
        self, int slot, const double* tile, unsigned members, const double* floor, double* work, double* out
    ) except -1 nogil:
        return self.add_scores(LEAVE_ONE_OUT, slot, tile, members, floor, work, out)

    cdef int prepare_leave_one_out(self, int slot) except -1 nogil:
        cdef int b
        for b in range(self.block_count):
            (<FamilyKernel> self.blocks[b].kernel).prepare_leave_one_out(slot)
        return 0

    cdef int score_tiles(
        self, int slot, const double* tiles, int count, int stride, double log_mass, double* work, double* out
    ) except -1 nogil:
        cdef double scores[BATCH_SCORES]
        cdef int lane_count = self.table.lane_count, batch_count, b, i
        while count > 0:
            batch_count = min(count, BATCH_SCORES // lane_count)
            (<FamilyKernel> self.blocks[0].kernel).score_tiles(slot, tiles, batch_count, stride, log_mass, work, out)
            for b in range(1, self.block_count):
                (<FamilyKernel> self.blocks[b].kernel).score_tiles(
                    slot, tiles + self.blocks[b].start * lane_count, batch_count, stride, 0, work, scores
                )
                for i in range(batch_count * lane_count):
                    out[i] += scores[i]
            count, tiles, out = count - batch_count, tiles + batch_count * stride, out + batch_count * lane_count
        return 0

    cdef inline Block* find_screening_block(self) noexcept nogil:
        cdef int b
        for b in range(self.block_count):
            if self.blocks[b].takes_floor:
                return &self.blocks[b]
        return NULL

    cdef int prepare_screen(self, const int* slots, int count, bint is_predictive) except -1 nogil:
        cdef Block* block = self.find_screening_block()
        return (<FamilyKernel> block.kernel).prepare_screen(slots, count, is_predictive) if block else 0

    cdef int screen_slots(
        self, const int* slots, int count, const double* log_masses, const double* tile, const double* floor,
        double* work, int* keep,
    ) except -1 nogil:
        cdef Block* block = self.find_screening_block()
        if not block:
            return FamilyKernel.screen_slots(self, slots, count, log_masses, tile, floor, work, keep)
        tile += block.start * self.table.lane_count
        return (<FamilyKernel> block.kernel).screen_slots(slots, count, log_masses, tile, floor, work, keep)

    # ---- Latent cells. A block that has none needs no IMPUTATION, and otherwise its own method raises.

    cdef inline bint is_imputed(self, const Block* block, const double* recorded) noexcept nogil:
        return block.has_imputation or has_nan(recorded + block.start, block.width)

    cdef double score_observed(self, int slot, const double* values, const double* recorded) except? -1 nogil:
        cdef double total = 0
        cdef int b, start
        for b in range(self.block_count):
            start = self.blocks[b].start
            if self.is_imputed(&self.blocks[b], recorded):
                total += (<FamilyKernel> self.blocks[b].kernel).score_observed(slot, values + start, recorded + start)
            else:
                total += (<FamilyKernel> self.blocks[b].kernel).score_row(slot, values + start, self.scratch_tiles)
        return total

    cdef int impute_row(
        self, int slot, double* values, const double* recorded, const double* margins, bitgen_t* bits
    ) except -1 nogil:
        cdef int b, start
        for b in range(self.block_count):
            start = self.blocks[b].start
            if self.is_imputed(&self.blocks[b], recorded):
                (<FamilyKernel> self.blocks[b].kernel).impute_row(
                    slot, values + start, recorded + start, margins + 2 * start, bits
                )
        return 0
