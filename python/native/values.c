#include "values.h"

/* Each entry keeps its str alive, so the same address means the same text. The GIL guards it. */
static struct {
    PyObject *text;
    uint32_t name;
} known_names[256];

/* A lone surrogate, as in an undecodable file name, must not raise in the user's program. */
static PyObject *encode(PyObject *text)
{
    return PyUnicode_AsEncodedString(text, "utf-8", "backslashreplace");
}

int opg_python_name(PyObject *text, uint32_t *name)
{
    size_t slot = opg_python_slot(text);
    PyObject *old = known_names[slot].text;
    if (old == text) {
        *name = known_names[slot].name;
        return 0;
    }
    if (!PyUnicode_Check(text)) {
        PyErr_Format(PyExc_TypeError, "a scope's name must be a str, not %R", Py_TYPE(text));
        return -1;
    }
    PyObject *bytes = encode(text);
    if (!bytes)
        return -1;
    *name = opg_name_sized(PyBytes_AsString(bytes), PyBytes_Size(bytes));
    known_names[slot].name = *name;
    known_names[slot].text = Py_NewRef(text);
    Py_DECREF(bytes);
    Py_XDECREF(old);
    return 0;
}

static int fill_value(struct opg_arg *arg, PyObject **text, PyObject *value, PyObject *to_json)
{
    if (PyFloat_Check(value)) {
        arg->type = OPG_ARG_DOUBLE;
        arg->value.d = PyFloat_AsDouble(value);
        return 0;
    }
    if (PyLong_Check(value)) {
        int overflow;
        arg->type = PyBool_Check(value) ? OPG_ARG_BOOL : OPG_ARG_INT;
        arg->value.i = PyLong_AsLongLongAndOverflow(value, &overflow);
        if (!overflow)
            return 0;
    }
    if (PyBytes_Check(value)) {
        arg->type = OPG_ARG_BYTES;
        *text = Py_NewRef(value);
    } else if (PyUnicode_Check(value)) {
        arg->type = OPG_ARG_TEXT;
        *text = encode(value);
    } else {
        PyObject *json = PyObject_CallFunctionObjArgs(to_json, value, NULL);
        arg->type = OPG_ARG_JSON;
        *text = json ? encode(json) : NULL;
        Py_XDECREF(json);
    }
    if (!*text)
        return -1;
    arg->value.bytes.data = PyBytes_AsString(*text);
    arg->value.bytes.size = PyBytes_Size(*text);
    return 0;
}

int opg_python_args_fill(struct opg_python_args *args, PyObject *dict, PyObject *to_json)
{
    args->count = 0;
    PyObject *key, *value;
    for (Py_ssize_t position = 0; dict && PyDict_Next(dict, &position, &key, &value);) {
        struct opg_arg *arg = &args->items[args->count];
        PyObject **text = &args->texts[args->count++];
        *text = NULL;
        if (opg_python_name(key, &arg->key) || fill_value(arg, text, value, to_json)) {
            opg_python_args_free(args);
            return -1;
        }
    }
    return 0;
}

void opg_python_args_free(struct opg_python_args *args)
{
    for (size_t i = 0; i < args->count; i++)
        Py_XDECREF(args->texts[i]);
}
