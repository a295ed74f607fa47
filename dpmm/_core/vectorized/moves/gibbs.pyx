"""The Gibbs sweep over labels, collapsed or with auxiliary components.

A whole tile is scored at once, on the assumption that none of its rows moves. The first row that does move changes two
components, and only those are rescored for the rows after it.

A row's *choices* are the components and the proposals of a new one. Weights are relative to exp(log_reference), which
is at least the largest weight that has been scored when the candidates are selected. A choice whose weight is provably
below `envelope_weight` is not scored; the others are the *candidates*. Each unscored choice is given exactly
`envelope_weight`. A row that lands in such an envelope scores that choice, and accepts it with probability
weight / envelope_weight or samples again. That is rejection sampling, so each label has its exact full conditional.

The values of the screening constants keep the sweep exact, for these reasons:

- `log_masses` exceed the true log masses by up to 0.06 (see log_upper_bound). A choice is skipped only if its score
  plus that upper bound is below the floor. The overestimate also raises the floor, but `log_reference` rises with it,
  so a skipped choice's relative weight is still below `envelope_weight`. Weights and acceptance tests use the true
  masses, and the floor of an acceptance test uses log_lower_bound, which is at most the logarithm.
- `can_skip_tile` returns True only when the full computation would move no row. Suppose that the rows' own component,
  of size m ≥ 10, is the only candidate. Its weight is then at least exp(-0.06) (m - 1 + offset) / (m + offset), and
  since offset > -1, that exceeds 0.94 × 8/9 > 0.8. The envelopes total at most ENVELOPE_MASS, so a row stays if its
  uniform variate is below 1 / (1 + ENVELOPE_MASS / 0.8), which is more than 1 - ENVELOPE_MASS / 0.8.
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY, exp, log
from numpy.random cimport bitgen_t

from dpmm._core.family cimport FamilyKernel
from dpmm._core.move cimport Move
from dpmm._core.scalar cimport LOG_PRECISION, LOG_ZERO, log_lower_bound, log_upper_bound
from dpmm._core.state cimport State

from ..random cimport get_rng, sample_uniforms
from ..simd cimport *
from .proposals cimport NewComponentProposal
from .scan_rates cimport ScanRates

cdef double ENVELOPE_MASS = 0.01  # of all the envelopes together
cdef double MIN_TOTAL_WEIGHT = 0.05  # below this, or above 1e100, a row's reference is stale and its tile is rescored
cdef double MIN_SKIP_WEIGHT = 0.8
cdef int MIN_SKIP_SIZE = 10
cdef double UNVISITED_SCORE = 1e100  # so high that no choice is a candidate for that lane


@cython.final
cdef class GibbsSweep(Move):
    """It visits every row, or with `rates` only some.

    Its statistic counts every row as a proposal, and every row that changes component as an acceptance.
    """

    cdef NewComponentProposal proposal
    cdef FamilyKernel family
    cdef bint is_collapsed
    cdef ScanRates rates
    cdef double mass_cap  # that of the current tile; infinite for a full scan
    cdef bint is_screen_stale
    cdef double* work
    cdef double* log_masses  # by slot; upper bounds
    cdef int proposal_count  # 0 if the prior allows no further component
    cdef double proposal_mass, log_proposal_mass
    cdef double envelope_weight, log_envelope_weight
    cdef double* singleton_weights
    # The current tile. A choice is a slot, or -1 - j for proposal j.
    cdef int tile
    cdef const double* cells
    cdef int candidate_count
    cdef int* candidates
    cdef vec* likelihoods  # of the candidates; their logarithms between select_candidates and compute_weights
    cdef vec* weights  # the likelihoods times the masses
    cdef vec log_reference

    def __init__(self, NewComponentProposal proposal, ScanRates rates=None):
        statistic = "label" if rates is None else "scanned_label"
        super().__init__("gibbs", proposal.required_capabilities, proposal.scratch_slot_count, [statistic])
        self.proposal, self.is_collapsed, self.rates, self.mass_cap = proposal, proposal.is_collapsed, rates, INFINITY

    def adapt(self):
        if self.rates is not None:
            self.rates.adapt(self.state)

    def get_state(self):
        return super().get_state() | ({} if self.rates is None else {"row_caps": self.rates.get_row_caps()})

    def set_state(self, arrays):
        super().set_state(arrays)
        if self.rates is not None:
            self.rates.set_row_caps(np.reshape(arrays["row_caps"], self.state.table.n))

    cdef int attach(self, State state) except -1:
        cdef Py_ssize_t max_choices = state.capacity + self.proposal.count
        Move.attach(self, state)
        self.family, self.work = state.family, <double*> allocate_vectors(self.arena, state.table.d)
        self.log_masses = self.arena.allocate_doubles(state.capacity)
        self.singleton_weights = self.arena.allocate_doubles(max_choices)
        self.likelihoods = allocate_vectors(self.arena, max_choices)
        self.weights = allocate_vectors(self.arena, max_choices)
        self.candidates = self.arena.allocate_ints(max_choices + LANES)  # the screen flags the rows' own slots too
        return self.proposal.attach(state)

    cdef int apply(self, bitgen_t* bits) except -1 nogil:
        cdef int tile
        cdef bint is_full = self.rates is None or self.rates.is_full
        cdef vec visit_uniforms
        self.update_log_masses()
        self.is_screen_stale = True
        self.update_proposal_mass()
        self.proposal.begin_sweep(bits)
        for tile in range(self.state.table.tile_count):
            if is_full:
                self.update_tile(tile, False, broadcast(0), bits)
                continue
            visit_uniforms = sample_uniforms(get_rng(bits))
            if self.rates.get_visited_lanes(self.state, tile, visit_uniforms):
                if self.mass_cap != self.rates.tile_caps[tile]:
                    self.mass_cap = self.rates.tile_caps[tile]
                    self.update_log_masses()
                self.update_tile(tile, True, visit_uniforms, bits)
        self.counts[0].proposals += self.state.table.n
        return 0

    cdef void update_log_masses(self) noexcept nogil:
        cdef int k
        for k in range(self.state.component_count):
            self.update_log_mass(self.state.active_slots[k])

    cdef inline lane_mask get_members(self, int slot) noexcept nogil:
        return get_member_lanes(self.state.labels, self.tile, slot)

    cdef inline double get_mass(self, int size) noexcept nogil:
        return min(self.state.get_join_mass(size), self.mass_cap)

    cdef inline void update_log_mass(self, int slot) noexcept nogil:
        self.log_masses[slot] = log_upper_bound(
            min(self.state.sizes[slot] + self.state.partition_prior.offset, self.mass_cap)
        )

    cdef inline int unassign_row(self, int row) except -1 nogil:
        cdef int slot = self.state.labels[row]
        self.state.unassign_row(row, self.is_collapsed)
        self.update_log_mass(slot)
        self.counts[0].acceptances += 1
        return 0

    cdef inline int assign_row(self, int row, int slot) except -1 nogil:
        self.state.assign_row(row, slot, self.is_collapsed)
        self.update_log_mass(slot)
        self.is_screen_stale = True
        return 0

    cdef inline int count_envelopes(self) noexcept nogil:
        return self.state.component_count + self.proposal_count - self.candidate_count

    cdef void update_proposal_mass(self) noexcept nogil:
        self.proposal_mass = self.state.partition_prior.get_new_mass(self.state.component_count) / self.proposal.count
        self.log_proposal_mass = log(self.proposal_mass) if self.proposal_mass else LOG_ZERO
        self.proposal_count = self.proposal.count if self.proposal_mass else 0
        self.envelope_weight = ENVELOPE_MASS / (self.state.component_count + self.proposal.count)
        self.log_envelope_weight = log(self.envelope_weight)

    cdef inline int update_tile(self, int tile, bint is_partial, vec visit_uniforms, bitgen_t* bits) except -1 nogil:
        cdef vec uniforms = sample_uniforms(get_rng(bits)), own_weight, total, excess
        cdef lane_mask pending = get_valid_lanes(self.state.table.n, tile), visited = pending, moving, in_range
        cdef bint has_proposals = False, has_weights = False
        cdef int lane, row, k, choice
        self.tile, self.cells = tile, self.state.table.get_tile(tile)
        while pending:
            if is_partial:  # a move changes the sizes, and so may change which later rows are visited
                visited, has_weights = pending & self.rates.get_visited_lanes(self.state, tile, visit_uniforms), False
                if not visited:
                    break
            if not has_proposals:
                self.proposal.score_proposals(self.tile, bits)
                has_proposals = True
            if not has_weights:
                self.select_candidates(visited, is_partial)
                if self.can_skip_tile(uniforms):
                    break
                self.compute_weights()
            own_weight = total = broadcast(0)
            for k in range(self.candidate_count):
                if self.candidates[k] >= 0:
                    own_weight = select_lanes(self.get_members(self.candidates[k]), self.weights[k], own_weight)
                total += self.weights[k]
            if has_weights:
                in_range = less_than(broadcast(MIN_TOTAL_WEIGHT), total) & less_than(total, broadcast(1e100))
                if pending & ~in_range:
                    # Keep the auxiliary draws: resampling them conditional on `total` would bias the update.
                    has_weights = False
                    continue
            # A row's own component comes first in its cumulative weight, so the row stays if `excess` is negative.
            excess = uniforms * (total + self.count_envelopes() * self.envelope_weight) - own_weight
            moving = pending & visited & ~less_than(excess, broadcast(0))
            if not moving:
                break
            lane = find_first_lane(moving)
            row = self.tile * LANES + lane
            pending &= ~((2 << lane) - 1)
            if self.state.sizes[self.state.labels[row]] == 1:
                self.update_singleton(row, get_lane(&uniforms, lane), bits)
                has_proposals = has_weights = False
            elif not self.find_choice(row, get_lane(&excess, lane), &k, &choice):
                uniforms, has_weights = sample_uniforms(get_rng(bits)), True
                pending |= 1 << lane
            elif choice < 0:
                self.unassign_row(row)
                self.create_component(-1 - choice, row, bits)
                has_proposals = has_weights = False
            else:
                has_weights = self.move_row(row, choice, k, 0 if is_partial else pending)
        return 0

    cdef inline int score_slot(self, int slot, vec floor, vec* out) except -1 nogil:
        """A singleton's own component gets no weight here, because it is one of that row's proposals."""
        cdef lane_mask members = self.get_members(slot)
        if self.is_collapsed:
            if not self.family.score_predictive(slot, self.cells, members, <double*> &floor, self.work, <double*> out):
                return 0
        elif not self.family.score_component(slot, self.cells, <double*> &floor, self.work, <double*> out):
            return 0
        if self.state.sizes[slot] == 1:
            out[0] = select_lanes(members, broadcast(LOG_ZERO), out[0])
        return 1

    cdef inline int score_without_floor(self, int slot, vec* out) except -1 nogil:
        if not self.score_slot(slot, broadcast(LOG_ZERO), out):
            out[0] = broadcast(LOG_ZERO)
        return 0

    cdef inline void update_weight(self, int k) noexcept nogil:
        cdef int slot = self.candidates[k], size
        if slot < 0:
            self.weights[k] = self.likelihoods[k] * self.proposal_mass
            return
        size = self.state.sizes[slot]
        self.weights[k] = self.likelihoods[k] * select_scalars(
            self.get_members(slot), self.get_mass(size - 1), self.get_mass(size)
        )

    cdef inline int select_candidates(self, lane_mask unscored, bint is_partial) except -1 nogil:
        # The rows' own components set the floor. A tile's rows are spatial neighbors, so it excludes most others.
        cdef vec best = select_scalars(unscored, LOG_ZERO, UNVISITED_SCORE if is_partial else LOG_ZERO), floor
        cdef vec* scores = self.likelihoods
        cdef int count = 0, own_count, k, slot
        while unscored:
            slot = self.candidates[count] = self.state.labels[self.tile * LANES + find_first_lane(unscored)]
            unscored &= ~self.get_members(slot)
            self.score_without_floor(slot, &scores[count])
            best = vmax(best, scores[count] + self.log_masses[slot])
            self.log_masses[slot] = LOG_ZERO  # so that the screen does not list it again
            count += 1
        own_count = count
        for k in range(self.proposal_count):
            scores[count] = self.proposal.scores[k]
            if less_than(scores[count], best + (self.log_envelope_weight - self.log_proposal_mass)) != ALL_LANES:
                best = vmax(best, scores[count] + self.log_proposal_mass)
                self.candidates[count] = -1 - k
                count += 1
        if self.is_screen_stale:
            self.family.prepare_screen(self.state.active_slots, self.state.component_count, self.is_collapsed)
            self.is_screen_stale = False
        floor = best + self.log_envelope_weight
        self.candidate_count = count + self.state.screen_slots(
            self.state.active_slots, self.state.component_count, self.log_masses, self.cells, <double*> &floor,
            self.work, self.candidates + count,
        )
        for k in range(own_count):
            self.update_log_mass(self.candidates[k])
        for k in range(count, self.candidate_count):
            self.score_without_floor(self.candidates[k], &scores[k])
        for k in range(count, self.candidate_count):
            best = vmax(best, scores[k] + self.log_masses[self.candidates[k]])
        self.log_reference = best
        return 0

    cdef inline bint can_skip_tile(self, vec uniforms) noexcept nogil:
        """Return whether every row is certain to stay. The module's docstring has the proof."""
        if self.candidate_count > 1 or self.state.sizes[self.candidates[0]] < MIN_SKIP_SIZE:
            return False
        return less_than(uniforms, broadcast(1 - ENVELOPE_MASS / MIN_SKIP_WEIGHT)) == ALL_LANES

    cdef inline void compute_weights(self) noexcept nogil:
        cdef int k
        for k in range(self.candidate_count):
            self.likelihoods[k] = vexp(self.likelihoods[k] - self.log_reference)
            self.update_weight(k)

    cdef int find_envelope_choice(self, int index) noexcept nogil:
        """Return the choice that has envelope `index`. Choices that are not candidates get envelopes in order."""
        cdef int k, j, choice = 0
        for k in range(-self.proposal_count, self.state.component_count):
            choice = self.state.active_slots[k] if k >= 0 else k
            index -= 1
            for j in range(self.candidate_count):
                index += self.candidates[j] == choice
            if index < 0:
                break
        return choice

    cdef inline int find_choice(self, int row, double excess, int* candidate_index, int* choice) except -1 nogil:
        """Find the choice at cumulative weight `excess` among the row's other choices. Returns 0 on rejection.

        `candidate_index` is its index among the candidates, or -1.
        """
        cdef int source = self.state.labels[row], lane = row % LANES, k
        cdef double mass = self.proposal_mass, offset
        cdef vec scores = broadcast(LOG_ZERO)
        candidate_index[0] = -1
        for k in range(self.candidate_count):
            candidate_index[0] += excess >= 0
            excess -= get_lane(&self.weights[k], lane) * (self.candidates[k] != source)
        if excess < 0:
            choice[0] = self.candidates[candidate_index[0]]
            return 1
        k = <int> (excess / self.envelope_weight)
        if k >= self.count_envelopes():  # possible only through rounding
            return 0
        offset = excess - k * self.envelope_weight
        candidate_index[0], choice[0] = -1, self.find_envelope_choice(k)
        if choice[0] < 0:
            scores = self.proposal.scores[-1 - choice[0]]
        else:
            mass = self.get_mass(self.state.sizes[choice[0]])
            if not self.score_slot(choice[0], self.log_reference + log_lower_bound(offset / mass), &scores):
                return 0
        return offset < mass * exp(get_lane(&scores, lane) - get_lane(&self.log_reference, lane))

    cdef inline int move_row(self, int row, int target, int target_index, lane_mask pending) except -1 nogil:
        """Move a row to an existing component. Returns whether the weights are still valid for the pending rows."""
        cdef int source = self.state.labels[row], source_index = 0, k
        cdef vec scores[2]
        self.unassign_row(row)
        self.assign_row(row, target)
        if target_index < 0 or not pending:
            return False
        for k in range(self.candidate_count):
            source_index = k if self.candidates[k] == source else source_index
        if self.is_collapsed or self.state.sizes[target] == 2:  # a singleton's own score was masked
            self.score_without_floor(source, &scores[0])
            self.score_without_floor(target, &scores[1])
            self.likelihoods[source_index] = vexp(scores[0] - self.log_reference)
            self.likelihoods[target_index] = vexp(scores[1] - self.log_reference)
        self.update_weight(source_index)
        self.update_weight(target_index)
        return True

    cdef int create_component(self, int proposal_index, int row, bitgen_t* bits) except -1 nogil:
        cdef int slot = self.proposal.take_proposal(proposal_index, row, bits)
        self.state.activate_slot(slot)
        self.assign_row(row, slot)
        if not self.is_collapsed:
            self.family.convert_to_component(slot, bits)
        self.update_proposal_mass()
        return 0

    cdef int update_singleton(self, int row, double uniform, bitgen_t* bits) except -1 nogil:
        """Without this row there is one component fewer, so its weights are computed separately from the tile's."""
        cdef int source = self.state.labels[row], lane = row % LANES, k = 0, count
        cdef double* weights = self.singleton_weights
        cdef double best = LOG_ZERO, total = 0
        cdef double mass_ratio = self.state.get_join_mass(self.state.table.n) / min(1, self.get_mass(1))
        cdef double margin = LOG_PRECISION + log_upper_bound(mass_ratio)
        cdef vec scores
        self.state.unassign_row(row, False)
        self.state.deactivate_slot(source)
        self.proposal.recycle_slot(source, self.tile, bits)
        self.update_proposal_mass()
        count = self.state.component_count
        for k in range(self.proposal.count):
            weights[count + k] = get_lane(&self.proposal.scores[k], lane) + self.log_proposal_mass
            best = max(best, weights[count + k])
        for k in range(count):
            weights[k] = LOG_ZERO
            if self.score_slot(self.state.active_slots[k], select_scalars(1 << lane, best - margin, 1e100), &scores):
                weights[k] = get_lane(&scores, lane)
                best = max(best, weights[k])
        for k in range(count + self.proposal.count):
            if weights[k] > best - margin:
                total += exp(weights[k] - best) * (
                    self.get_mass(self.state.sizes[self.state.active_slots[k]]) if k < count else 1
                )
            weights[k] = total
        for k in range(count + self.proposal.count):
            if uniform * total < weights[k]:
                break
        if k < count:
            self.assign_row(row, self.state.active_slots[k])
            self.counts[0].acceptances += 1
        else:
            self.create_component(k - count, row, bits)
        return self.proposal.end_recycling()
