/* opglass._arrow: a table of a trace, in the capsule that Arrow's consumers take. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "query/arrow.h"

#define CAPSULE_NAME "arrow_array_stream"

static void release_capsule(PyObject *capsule)
{
    struct ArrowArrayStream *stream = PyCapsule_GetPointer(capsule, CAPSULE_NAME);
    if (stream->release)
        stream->release(stream);
    free(stream);
}

static PyObject *open_stream(PyObject *Py_UNUSED(module), PyObject *values)
{
    const char *path, *table;
    if (!PyArg_ParseTuple(values, "ys", &path, &table))
        return NULL;
    struct ArrowArrayStream *stream = calloc(1, sizeof *stream);
    PyObject *capsule = stream ? PyCapsule_New(stream, CAPSULE_NAME, release_capsule) : NULL;
    if (!capsule) {
        free(stream);
        return PyErr_NoMemory();
    }
    struct opg_error error;
    if (opg_arrow_stream(&path, 1, table, stream, &error)) {
        Py_DECREF(capsule);
        return PyErr_Format(PyExc_ValueError, "%s", error.message);
    }
    return capsule;
}

static PyMethodDef functions[] = {{"stream", open_stream, METH_VARARGS, NULL}, {0}};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "opglass._arrow", .m_size = -1,
                                 .m_methods = functions};

PyMODINIT_FUNC PyInit__arrow(void);

PyMODINIT_FUNC PyInit__arrow(void)
{
    return PyModule_Create(&definition);
}
