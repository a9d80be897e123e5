/* Python's objects as the recorder's names and arguments. */
#ifndef OPG_PYTHON_VALUES_H
#define OPG_PYTHON_VALUES_H

#include <Python.h>

#include "opglass.h"

enum {
    OPG_PYTHON_ARGS_MAX = 16
};

struct opg_python_args {
    struct opg_arg items[OPG_PYTHON_ARGS_MAX];
    PyObject *texts[OPG_PYTHON_ARGS_MAX]; /* own what the items point to, or NULL */
    size_t count;
};

/* These give 0, or -1 with an exception set. */
int opg_python_name(PyObject *text, uint32_t *name);
/* `dict` may be NULL. `to_json` turns a value that is not a number, str or bytes into a str. */
int opg_python_args_fill(struct opg_python_args *args, PyObject *dict, PyObject *to_json);
void opg_python_args_free(struct opg_python_args *args);

/* Where an object goes in a table of 256 that is keyed by identity. */
static inline uint8_t opg_python_slot(const void *object)
{
    return (uint8_t)((uintptr_t)object * 0x9e3779b97f4a7c15u >> 56);
}

#endif
