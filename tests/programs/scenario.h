/* A test program is a list of scenarios, and its first argument picks one. */
#ifndef OPG_TESTS_SCENARIO_H
#define OPG_TESTS_SCENARIO_H

#include <opglass.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CHECK(condition)                                                                           \
    ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), _exit(99)))

struct scenario {
    const char *name;
    void (*run)(void);
};

static char **arguments;

static inline long number(int index)
{
    return strtol(arguments[index], NULL, 10);
}

static inline int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static inline void spin(int64_t ns)
{
    for (int64_t until = now_ns() + ns; now_ns() < until;)
        ;
}

static inline void scopes(const char *name, long count)
{
    uint32_t id = opg_name(name);
    for (long i = 0; i < count; i++) {
        opg_begin(id);
        opg_end();
    }
}

static inline void on_threads(long count, void *(*run)(void *), void *context)
{
    pthread_t threads[256];
    CHECK(count <= 256);
    for (long i = 0; i < count; i++)
        CHECK(!pthread_create(&threads[i], NULL, run, context));
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

static inline void wait_for_children(void)
{
    for (int status; wait(&status) > 0;)
        CHECK(status == 0);
}

/* The list ends with a zeroed scenario. */
static inline int play(const struct scenario *scenario, int argc, char **argv)
{
    while (argc > 1 && scenario->name && strcmp(scenario->name, argv[1]) != 0)
        scenario++;
    CHECK(argc > 1 && scenario->name);
    arguments = argv + 2;
    scenario->run();
    return 0;
}

#endif
