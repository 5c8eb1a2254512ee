#pragma omp declare target
#if defined(MISMATCH) && defined(__gfx1100__)
int table[4] = {1};
#else
int table[8] = {1};
#endif
#pragma omp end declare target

/* A bare region needs no device runtime to link. */
void fill(int *out) {
#pragma omp target teams ompx_bare num_teams(1) thread_limit(1) map(from : out[0 : 1])
    *out = table[3];
}
