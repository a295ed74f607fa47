"""Searching for the partition of least expected loss, through its contingency table with each draw.

Both losses have the form  Σ f(n_a) + Σ f(n_b) - 2 Σ f(n_ab),  over the clusters a and b of two partitions. For the
variation of information f(m) = m log m, and for Binder's loss f(m) = m² / 2. So no n × n matrix is needed.
"""
import numpy as np

cimport cython

cdef double TOLERANCE = 1e-9


@cython.final
cdef class PartitionSearch:
    cdef const int[:, ::1] cells  # for each row, its cluster in each draw, numbered consecutively across the draws
    cdef const double[::1] f, increments
    cdef int[:, ::1] table  # rows shared by each of those clusters and each of the candidate's
    cdef int[::1] sizes, assignments
    cdef int[::1] occupied_clusters  # workspace of add_gains
    cdef unsigned int[::1] overlap_totals  # of one row with each cluster, summed over the draws
    cdef long long[::1] cell_size_totals  # for each row, the size of its cluster, summed over the draws
    cdef double draw_weight
    cdef double loss_change  # of the loss, accumulated by update_counts_and_loss
    cdef int cluster_limit  # the candidate's clusters are numbered below this

    def __init__(self, const int[:, ::1] cells, const double[::1] f, const int[::1] start, int max_clusters):
        cdef int[::1] cell_sizes
        cdef int i, s
        self.cells, self.f, self.increments, self.draw_weight = cells, f, np.diff(f), 2.0 / cells.shape[1]
        self.table = np.zeros((np.max(cells[:, cells.shape[1] - 1]) + 1, max_clusters), np.intc)
        self.sizes, self.assignments = np.zeros(max_clusters, np.intc), np.zeros(len(start), np.intc)
        self.overlap_totals, self.cell_size_totals = np.zeros(max_clusters, np.uintc), np.zeros(len(start), np.longlong)
        self.occupied_clusters = np.zeros(max_clusters, np.intc)
        with nogil:
            for i in range(start.shape[0]):
                self.update_counts(i, start[i], 1)
        cell_sizes = np.sum(self.table, axis=1, dtype=np.intc)
        with nogil:
            for i in range(cells.shape[0]):
                for s in range(cells.shape[1]):
                    self.cell_size_totals[i] += cell_sizes[cells[i, s]]

    @property
    def labels(self):
        return np.array(self.assignments)

    cdef inline void update_counts(self, int row, int cluster, int change) noexcept nogil:
        cdef int s
        self.assignments[row], self.cluster_limit = cluster, max(self.cluster_limit, cluster + 1)
        self.sizes[cluster] += change
        for s in range(self.cells.shape[1]):
            self.table[self.cells[row, s], cluster] += change

    cdef void update_counts_and_loss(self, int row, int cluster, int change) noexcept nogil:
        self.loss_change += change * self.compute_cost(row, cluster, change < 0)
        self.update_counts(row, cluster, change)

    cdef double compute_cost(self, int row, int cluster, bint is_member) noexcept nogil:
        """Return the loss with the row in the cluster, minus the loss with the row unassigned."""
        cdef double overlaps = 0
        cdef int s
        for s in range(self.cells.shape[1]):
            overlaps += self.increments[self.table[self.cells[row, s], cluster] - is_member]
        return self.increments[self.sizes[cluster] - is_member] - self.draw_weight * overlaps

    cpdef double compute_loss(self) noexcept nogil:
        """Return the expected loss, without the term that depends on the draws alone."""
        cdef double total = 0
        cdef int cell, k
        for cell in range(self.table.shape[0]):
            for k in range(self.cluster_limit):
                total -= self.draw_weight * self.f[self.table[cell, k]]
        for k in range(self.cluster_limit):
            total += self.f[self.sizes[k]]
        return total

    cdef int count_candidates(self, int row, int preferred, double max_cost) noexcept nogil:
        """Return an index from which no cluster other than `preferred` can cost less than max_cost for this row.

        A cluster's mean overlap with the row is at most its size, and at most the overlap that `preferred` leaves.
        """
        cdef long long remainder = self.cell_size_totals[row]
        cdef int s, k, max_overlap, size
        for s in range(self.cells.shape[1]):
            remainder -= self.table[self.cells[row, s], preferred]
        max_overlap = <int>((remainder + self.cells.shape[1] - 1) // self.cells.shape[1])
        for k in reversed(range(min(self.cluster_limit + 1, self.sizes.shape[0]))):
            size = self.sizes[k]
            if k != preferred and self.increments[size] - 2 * self.increments[min(size, max_overlap)] < max_cost:
                return k + 1
        return 0

    cdef void sum_overlaps(self, int row, int cluster_count) noexcept nogil:
        cdef unsigned int* totals = &self.overlap_totals[0]
        cdef const int* cells = &self.cells[row, 0]
        cdef const int* overlaps[4]
        cdef int draw_count = self.cells.shape[1], block, s, k
        for k in range(cluster_count):
            totals[k] = 0
        for block in range(draw_count // 4):  # four draws per pass, for fewer loads and stores of the totals
            for s in range(4):
                overlaps[s] = &self.table[cells[4 * block + s], 0]
            for k in range(cluster_count):
                totals[k] += overlaps[0][k] + overlaps[1][k] + overlaps[2][k] + overlaps[3][k]
        for s in range(draw_count - draw_count % 4, draw_count):
            for k in range(cluster_count):
                totals[k] += self.table[cells[s], k]

    cdef inline double bound_cost(self, int cluster) noexcept nogil:
        """Return a lower bound on the cost of adding the row of sum_overlaps to a cluster that excludes it.

        The increments of f are concave, so by Jensen's inequality their mean over the draws is at most their linear
        interpolation at the mean overlap. For Binder's loss they are linear, and the bound is exact.
        """
        cdef double mean = self.overlap_totals[cluster] * self.draw_weight / 2
        cdef int floor = <int>mean
        cdef double slope = self.increments[floor + 1] - self.increments[floor]
        return self.increments[self.sizes[cluster]] - 2 * (self.increments[floor] + slope * (mean - floor))

    cdef int find_best_cluster(self, int row, int preferred, bint is_member) noexcept nogil:
        """Return the best cluster for a row that is in `preferred` if is_member, and otherwise unassigned.

        An empty cluster is a candidate, up to max_clusters.
        """
        cdef double cost, max_cost = self.compute_cost(row, preferred, is_member) - TOLERANCE
        cdef int candidate_count = self.count_candidates(row, preferred, max_cost), k, best = preferred
        if candidate_count:
            self.sum_overlaps(row, candidate_count)
        for k in range(candidate_count):
            if k != preferred and self.bound_cost(k) < max_cost:
                cost = self.compute_cost(row, k, False)
                if cost < max_cost:
                    best, max_cost = k, cost - TOLERANCE
        return best

    def move_rows(self, const int[::1] rows):
        """Reassign each of these rows to its best cluster, in order. Returns the number that moved."""
        cdef int i, previous, moved_count = 0
        with nogil:
            for i in range(rows.shape[0]):
                previous = self.assignments[rows[i]]
                self.reassign_row(rows[i], self.find_best_cluster(rows[i], previous, True))
                moved_count += self.assignments[rows[i]] != previous
        return moved_count

    def reallocate_rows(self, const int[::1] rows):
        """Remove these rows and reassign them greedily in order. The change is reverted unless the loss falls."""
        cdef int[::1] previous = np.asarray(self.assignments)[rows]
        cdef int i
        cdef bint is_improved
        with nogil:
            self.loss_change = 0
            for i in range(rows.shape[0]):
                self.update_counts_and_loss(rows[i], previous[i], -1)
            for i in range(rows.shape[0]):
                self.update_counts_and_loss(rows[i], self.find_best_cluster(rows[i], previous[i], False), 1)
            is_improved = self.loss_change < -TOLERANCE * self.f[rows.shape[0] + 1]
            if not is_improved:
                for i in range(rows.shape[0]):
                    self.reassign_row(rows[i], previous[i])
        return is_improved

    cdef inline void reassign_row(self, int row, int cluster) noexcept nogil:
        if self.assignments[row] != cluster:
            self.update_counts(row, self.assignments[row], -1)
            self.update_counts(row, cluster, 1)

    def merge_best_pair(self):
        """Merge the pair of clusters that lowers the loss most, or return False if no pair lowers it."""
        cdef double[:, ::1] gains = np.zeros((self.cluster_limit, self.cluster_limit))
        cdef int cell, a, b, i
        with nogil:
            self.add_gains(gains, &self.sizes[0], -1)
            for cell in range(self.table.shape[0]):
                self.add_gains(gains, &self.table[cell, 0], self.draw_weight)
        a, b = divmod(int(np.argmax(gains)), self.cluster_limit)
        if gains[a, b] < TOLERANCE:
            return False
        for i in range(self.assignments.shape[0]):
            if self.assignments[i] == a:
                self.reassign_row(i, b)
        return True

    cdef void add_gains(self, double[:, ::1] gains, const int* counts, double weight) noexcept nogil:
        cdef int* occupied = &self.occupied_clusters[0]
        cdef int a, b, i, occupied_count = 0
        for a in range(self.cluster_limit):
            if counts[a]:
                for i in range(occupied_count):
                    b = occupied[i]
                    gains[a, b] += weight * (self.f[counts[a] + counts[b]] - self.f[counts[a]] - self.f[counts[b]])
                occupied[occupied_count] = a
                occupied_count += 1
