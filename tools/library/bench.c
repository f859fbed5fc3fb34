/* bench-api LENGTHS HEADS: the seconds of each call of the C API that needs no GPU, on one rank in
 * fp64. For tools/bench-commands. */
#include "tools/library/ringcheck.h"

#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
    const ringcheck_case *c;
    int calls;
    double reference, compare, own; /* seconds: on the first run's inputs, and in all callbacks */
} timings;

static ringcheck_status attend(void *context, ringcheck_tensors *shards, int ranks,
                               ringcheck_error *why) {
    (void)ranks;
    timings *t = context;
    double start = omp_get_wtime();
    ringcheck_status status = ringcheck_reference(t->c, shards, why);
    if (status == RINGCHECK_OK && t->calls++ == 0) {
        ringcheck_result result;
        t->reference = omp_get_wtime() - start;
        status = ringcheck_compare(t->c, 0, shards, &result, why);
        t->compare = omp_get_wtime() - start - t->reference;
    }
    t->own += omp_get_wtime() - start;
    return status;
}

int main(int argc, char **argv) {
    char *json;
    if (argc != 3 || asprintf(&json,
                              "{\"lengths\": [%s], \"heads\": %s, \"ranks\": 1, \"uneven\": "
                              "\"split\", \"dtype\": \"fp64\"}",
                              argv[1], argv[2]) < 0) {
        fputs("usage: bench-api LENGTHS HEADS\n", stderr);
        return 2;
    }
    ringcheck_case *c;
    ringcheck_error error;
    ringcheck_result result = {0};
    double start = omp_get_wtime();
    ringcheck_case_create(json, &c, &error);
    double created = omp_get_wtime();
    timings t = {.c = c};
    if (c)
        ringcheck_verify(c, 0, attend, &t, &result, &error);
    double verified = omp_get_wtime() - t.own;
    ringcheck_case_free(c);
    free(json);
    if (result.verdict != RINGCHECK_VERDICT_PASS) {
        fprintf(stderr, "%s%s\n", error.message, result.message);
        return 1;
    }
    printf("ringcheck_case_create %g\nringcheck_reference %g\nringcheck_compare "
           "%g\nringcheck_verify %g\n",
           created - start, t.reference, t.compare, verified - created);
    return 0;
}
