#pragma omp declare target
#if defined(MISMATCH) && defined(__gfx1100__)
int table[4] = {1};
#else
int table[8] = {1};
#endif
#if defined(MISSING) && defined(__gfx1100__)
static /* The loader does not see a local symbol. */
#endif
    double weight = 2;
#pragma omp end declare target

/* The device gets only a pointer to this. */
int large[100];
#pragma omp declare target link(large)

/* A bare region needs no device runtime to link. */
void fill(int *out) {
#pragma omp target teams ompx_bare num_teams(1) thread_limit(1) map(from : out[0 : 1])
    *out = table[3] + large[3];
}

#if !(defined(MISSING) && defined(__gfx1100__))
void clear(int *out) {
#pragma omp target teams ompx_bare num_teams(1) thread_limit(1) map(from : out[0 : 1])
    *out = 0;
}
#endif

int main(void) { return 0; }
