"""The slice sampler, in the exchangeable form of Ge et al. (2015).

Given the weights of G and a slice variable for each row, the rows are independent, and each can choose among finitely
many atoms. A slice variable is uniform below min(weight, cap), and an atom above it has mass max(weight, cap). A cap of
1 is the published sampler. A low cap leaves the heavy atoms unsliced, which mixes better.
"""

cimport cython
from libc.math cimport log
from numpy.random cimport bitgen_t

from dpmm._core.scalar cimport LOG_PRECISION, LOG_ZERO, copy_values
from dpmm._core.state cimport State

from ..random cimport Rng, get_rng, sample_uniforms
from ..simd cimport *
from .conditional cimport ConditionalSweep, Workspace

from dpmm._core.capabilities import Capability
from dpmm._errors import InputError


cdef enum:
    CHUNK_TILES = 256


@cython.final
cdef class SliceSweep(ConditionalSweep):
    """A sweep may have `max_atoms` more atoms than rows."""

    cdef double cap
    cdef int* atoms  # slots: those of the components, and then those of the unoccupied atoms
    cdef int atom_count
    cdef double* thresholds  # by slot: a row can choose the atom if its slice variable is below this
    cdef double* component_weights
    cdef double max_unoccupied_threshold
    cdef vec* slice_variables

    def __init__(self, double cap, int max_atoms, int thread_count, map_function):
        capabilities = Capability.LIKELIHOOD | Capability.COMPLETE_AUXILIARIES
        super().__init__("slice", capabilities, max_atoms, thread_count, map_function)
        self.cap = cap

    cdef int attach(self, State state) except -1:
        self.atoms = self.arena.allocate_ints(state.capacity)
        self.thresholds = self.arena.allocate_doubles(state.capacity)
        self.component_weights = self.arena.allocate_doubles(state.capacity)
        self.slice_variables = allocate_vectors(self.arena, state.table.tile_count)
        ConditionalSweep.attach(self, state)
        return self.allocate_workspaces(state.capacity)

    cdef int apply(self, bitgen_t* bits) except -1 nogil:
        cdef double remaining = self.sample_component_weights(bits)
        self.break_sticks(remaining, self.sample_slice_variables(get_rng(bits)), bits)
        self.family.prepare_screen(self.atoms, self.atom_count, False)
        self.update_chunks((self.state.table.tile_count - 1) // CHUNK_TILES + 1, bits)
        self.apply_labels(self.atoms, self.atom_count)
        return self.release_empty_atoms()

    cdef void add_atom(self, int slot, double weight) noexcept nogil:
        self.atoms[self.atom_count] = slot
        self.atom_count += 1
        self.thresholds[slot], self.log_masses[slot] = min(weight, self.cap), log(max(weight, self.cap))

    cdef double sample_component_weights(self, bitgen_t* bits) noexcept nogil:
        """Return the mass that remains for unoccupied atoms."""
        cdef double remaining = self.state.partition_prior.sample_component_weights(
            self.state.list_sizes(), self.state.component_count, self.component_weights, bits
        )
        cdef int k
        self.atom_count = 0
        for k in range(self.state.component_count):
            self.add_atom(self.state.active_slots[k], self.component_weights[k])
        return remaining

    cdef double sample_slice_variables(self, Rng* rng) noexcept nogil:
        """Return their minimum."""
        cdef double* variables = <double*> self.slice_variables
        cdef double minimum = 1
        cdef int i
        for i in range(self.state.table.tile_count):
            self.slice_variables[i] = sample_uniforms(rng)
        for i in range(self.state.table.n):
            variables[i] *= self.thresholds[self.state.labels[i]]
            minimum = min(minimum, variables[i])
        return minimum

    cdef int break_sticks(self, double remaining, double min_weight, bitgen_t* bits) except -1 nogil:
        cdef int atom_index = self.state.component_count, slot
        cdef double weight
        self.max_unoccupied_threshold = 0
        while remaining > min_weight:
            weight = self.state.partition_prior.break_stick(&remaining, atom_index, bits)
            atom_index += 1
            if weight > min_weight:
                if self.atom_count == self.state.table.n + self.scratch_slot_count:
                    self.raise_atom_limit()
                slot = self.state.acquire_slot()
                self.family.sample_auxiliary(slot, bits)
                self.add_atom(slot, weight)
                self.max_unoccupied_threshold = max(self.max_unoccupied_threshold, self.thresholds[slot])
        return 0

    cdef int raise_atom_limit(self) except -1 with gil:
        raise InputError(
            f"Slice exceeded max_atoms={self.scratch_slot_count} at alpha={self.state.partition_prior.alpha:g}; "
            "use Collapsed or Algorithm8"
        )

    cdef int update_chunk(self, int chunk, Workspace workspace) except -1 nogil:
        cdef int tile
        copy_values(workspace.log_masses, self.log_masses, self.state.initialized_count)
        for tile in range(chunk * CHUNK_TILES, min((chunk + 1) * CHUNK_TILES, self.state.table.tile_count)):
            self.sample_tile(tile, workspace)
        return 0

    cdef inline int sample_tile(self, int tile, Workspace workspace) except -1 nogil:
        cdef lane_mask unscored = get_valid_lanes(self.state.table.n, tile)
        cdef vec best = broadcast(LOG_ZERO), total = broadcast(0), indices = broadcast(0), floor, target
        cdef int own_count = 0, count, k, slot
        while unscored:
            slot = workspace.candidates[own_count] = self.state.labels[tile * LANES + find_first_lane(unscored)]
            unscored &= ~get_member_lanes(self.state.labels, tile, slot)
            self.score_atom(slot, tile, workspace, &workspace.scores[own_count])
            best = vmax(best, workspace.scores[own_count])
            workspace.log_masses[slot] = LOG_ZERO  # so that the screen does not list it again
            own_count += 1
        count = self.state.component_count
        if less_than(self.slice_variables[tile], broadcast(self.max_unoccupied_threshold)):
            count = self.atom_count
        floor = best - LOG_PRECISION
        count = own_count + self.state.screen_slots(
            self.atoms, count, workspace.log_masses, self.state.table.get_tile(tile), <double*> &floor, workspace.work,
            workspace.candidates + own_count,
        )
        for k in range(own_count):
            workspace.log_masses[workspace.candidates[k]] = self.log_masses[workspace.candidates[k]]
        if count > 1:
            for k in range(own_count, count):
                self.score_atom(workspace.candidates[k], tile, workspace, &workspace.scores[k])
                best = vmax(best, workspace.scores[k])
            for k in range(count):
                total += vexp(workspace.scores[k] - best)
                workspace.scores[k] = total
            target = total * sample_uniforms(workspace.rng)
            for k in range(count - 1):
                indices += select_scalars(less_than(workspace.scores[k], target), 1, 0)
        for k in range(LANES):
            self.new_labels[tile * LANES + k] = workspace.candidates[<int> get_lane(&indices, k)]
        return 0

    cdef inline int score_atom(self, int slot, int tile, Workspace workspace, vec* out) except -1 nogil:
        cdef lane_mask eligible = less_than(self.slice_variables[tile], broadcast(self.thresholds[slot]))
        cdef vec floor = broadcast(LOG_ZERO)
        if not self.family.score_component(
            slot, self.state.table.get_tile(tile), <double*> &floor, workspace.work, <double*> out
        ):
            eligible = 0
        out[0] = select_lanes(eligible, out[0] + self.log_masses[slot], broadcast(LOG_ZERO))
        return 0

    cdef int release_empty_atoms(self) except -1 nogil:
        cdef int i
        self.state.component_count = 0
        for i in range(self.atom_count):
            if self.state.sizes[self.atoms[i]]:
                self.state.activate_slot(self.atoms[i])
            else:
                self.state.release_slot(self.atoms[i])
        return 0
