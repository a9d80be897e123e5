/* opglass.scope(). */
#ifndef OPG_PYTHON_SCOPE_H
#define OPG_PYTHON_SCOPE_H

#include <Python.h>

/* Gives 0, or -1 with an exception set. */
int opg_scope_init(PyObject *module);
PyObject *opg_scope_new(PyObject *module, PyObject *const *values, Py_ssize_t count,
                        PyObject *keywords);

#endif
