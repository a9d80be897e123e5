/* A block that runs straight through is a nested scope, the parent of the operators and kernels in
 * it. One that can await or yield is a range, since other tasks' scopes will cross it. */
#include "scope.h"

#include <stdbool.h>

#include "nesting.h"
#include "values.h"

/* One run of the block. There are several at once if threads, tasks or recursion share a scope. */
struct visit {
    enum {
        UNRECORDED,
        NESTED,
        RANGE
    } kind;
    union {
        struct opg_nested *nested;
        uint64_t range;
    };
    const void *frame; /* compared, never followed */
    const void *thread;
};

struct scope {
    PyObject head;
    PyObject *text;
    PyObject *args; /* a dict, or NULL */
    uint32_t name;
    uint32_t visit_count, visit_capacity;
    struct visit *visits; /* `first_visit`, until a second comes */
    struct visit first_visit;
};

static PyTypeObject *scope_type;
/* From opglass._scope. */
static PyObject *can_suspend, *decorate, *to_json;
/* Code that never suspends, kept alive so that an address stands for it. */
static PyObject *plain_code[256];

/* Gives 1, 0, or -1 with an exception set. */
static int block_can_suspend(PyFrameObject *frame)
{
    if (!frame)
        return 0;
    PyObject *code = (PyObject *)PyFrame_GetCode(frame);
    PyObject **known = &plain_code[opg_python_slot(code)];
    if (*known == code) {
        Py_DECREF(code);
        return 0;
    }
    PyObject *answer = PyObject_CallFunctionObjArgs(can_suspend, frame, NULL);
    int result = answer ? answer == Py_True : -1;
    if (answer == Py_None) {
        PyObject *evicted = *known;
        *known = code;
        code = evicted;
    }
    Py_XDECREF(answer);
    Py_XDECREF(code);
    return result;
}

static int begin_visit(const struct scope *scope, struct visit *visit, PyFrameObject *frame)
{
    struct opg_python_args args;
    int suspends = block_can_suspend(frame);
    if (suspends < 0 || opg_python_args_fill(&args, scope->args, to_json))
        return -1;
    visit->kind = suspends ? RANGE : NESTED;
    if (suspends)
        visit->range = opg_range_start(scope->name, args.items, args.count);
    else
        visit->nested = opg_nesting.enter(scope->name, args.items, args.count);
    opg_python_args_free(&args);
    return 0;
}

static void end_visit(const struct visit *visit)
{
    if (visit->kind == NESTED)
        opg_nesting.leave(visit->nested);
    else if (visit->kind == RANGE)
        opg_range_end(visit->range);
}

static bool grow_visits(struct scope *scope)
{
    struct visit *visits = PyMem_Calloc(scope->visit_capacity, 2 * sizeof *visits);
    if (!visits)
        return false;
    memcpy(visits, scope->visits, scope->visit_count * sizeof *visits);
    if (scope->visits != &scope->first_visit)
        PyMem_Free(scope->visits);
    scope->visits = visits;
    scope->visit_capacity *= 2;
    return true;
}

static PyObject *scope_enter(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    struct scope *scope = (struct scope *)self;
    PyFrameObject *frame = PyEval_GetFrame();
    struct visit visit = {.kind = UNRECORDED, .frame = frame, .thread = PyThreadState_Get()};
    if (opg_is_recording() && begin_visit(scope, &visit, frame))
        return NULL;
    if (scope->visit_count == scope->visit_capacity && !grow_visits(scope)) {
        end_visit(&visit);
        return PyErr_NoMemory();
    }
    scope->visits[scope->visit_count++] = visit;
    return Py_NewRef(self);
}

/* The latest visit from this frame, or else from this thread, or else at all. */
static size_t find_own_visit(const struct scope *scope, const void *frame)
{
    const void *thread = PyThreadState_Get();
    for (size_t i = scope->visit_count; i--;)
        if (scope->visits[i].frame == frame && scope->visits[i].thread == thread)
            return i;
    for (size_t i = scope->visit_count; i--;)
        if (scope->visits[i].thread == thread)
            return i;
    return scope->visit_count - 1;
}

static PyObject *scope_exit(PyObject *self, PyObject *const *Py_UNUSED(values),
                            Py_ssize_t Py_UNUSED(count))
{
    struct scope *scope = (struct scope *)self;
    if (!scope->visit_count)
        Py_RETURN_NONE;
    size_t own = scope->visit_count == 1 ? 0 : find_own_visit(scope, PyEval_GetFrame());
    end_visit(&scope->visits[own]);
    for (scope->visit_count--; own < scope->visit_count; own++)
        scope->visits[own] = scope->visits[own + 1];
    Py_RETURN_NONE;
}

/* A scope is its own bound __enter__ and __exit__, and a decorator; the arguments tell which. */
static PyObject *scope_call(PyObject *self, PyObject *values, PyObject *Py_UNUSED(keywords))
{
    const struct scope *scope = (struct scope *)self;
    PyObject *function;
    if (Py_SIZE(values) == 0)
        return scope_enter(self, NULL);
    if (Py_SIZE(values) == 3)
        return scope_exit(self, NULL, 0);
    if (!PyArg_ParseTuple(values, "O:scope", &function))
        return NULL;
    return PyObject_CallFunctionObjArgs(decorate, function, scope->text,
                                        scope->args ? scope->args : Py_None, NULL);
}

static void scope_free(PyObject *self)
{
    struct scope *scope = (struct scope *)self;
    while (scope->visit_count)
        end_visit(&scope->visits[--scope->visit_count]);
    if (scope->visits != &scope->first_visit)
        PyMem_Free(scope->visits);
    Py_XDECREF(scope->text);
    Py_XDECREF(scope->args);
    PyObject_Free(self);
    Py_DECREF(scope_type);
}

/* `name=` is the scope's name unless one came first. */
static int take_keywords(struct scope *scope, PyObject *keywords, PyObject *const *values)
{
    scope->args = PyDict_New();
    if (!scope->args)
        return -1;
    for (Py_ssize_t i = 0; i < PyTuple_Size(keywords); i++) {
        PyObject *key = PyTuple_GetItem(keywords, i);
        if (!scope->text && !PyUnicode_CompareWithASCIIString(key, "name"))
            scope->text = Py_NewRef(values[i]);
        else if (PyDict_SetItem(scope->args, key, values[i]))
            return -1;
    }
    if (PyDict_Size(scope->args) <= OPG_PYTHON_ARGS_MAX)
        return 0;
    PyErr_Format(PyExc_TypeError, "a scope takes at most %d arguments", OPG_PYTHON_ARGS_MAX);
    return -1;
}

PyObject *opg_scope_new(PyObject *Py_UNUSED(module), PyObject *const *values, Py_ssize_t count,
                        PyObject *keywords)
{
    struct scope *scope = PyObject_New(struct scope, scope_type);
    if (!scope)
        return NULL;
    scope->text = count ? Py_NewRef(values[0]) : NULL;
    scope->args = NULL;
    scope->visits = &scope->first_visit;
    scope->visit_count = 0;
    scope->visit_capacity = 1;
    int status = keywords ? take_keywords(scope, keywords, values + count) : 0;
    if (!status && (count > 1 || !scope->text))
        PyErr_SetString(PyExc_TypeError, "scope() takes one name, then keyword arguments");
    else if (!status && !opg_python_name(scope->text, &scope->name))
        return (PyObject *)scope;
    Py_DECREF(scope);
    return NULL;
}

static PyMethodDef scope_methods[] = {
    {"__enter__", scope_enter, METH_NOARGS, NULL},
    {"__exit__", (PyCFunction)(void (*)(void))scope_exit, METH_FASTCALL, NULL},
    {0}};

static PyType_Slot scope_slots[] = {
    {Py_tp_methods, scope_methods}, {Py_tp_call, scope_call}, {Py_tp_dealloc, scope_free}, {0}};

static PyType_Spec scope_spec = {"opglass._core.Scope", sizeof(struct scope), 0,
                                 Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
                                 scope_slots};

/* Stands in for a method, since making two bound ones would be a quarter of a `with`. */
struct binder {
    PyObject head;
    PyObject *method;
};

static PyObject *binder_get(PyObject *self, PyObject *instance, PyObject *Py_UNUSED(type))
{
    return Py_NewRef(instance && Py_TYPE(instance) == scope_type ? instance
                                                                 : ((struct binder *)self)->method);
}

static int install_binders(void)
{
    static PyType_Slot slots[] = {{Py_tp_descr_get, binder_get}, {0}};
    static PyType_Spec spec = {"opglass._core.Binder", sizeof(struct binder), 0,
                               Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
    PyObject *type = PyType_FromSpec(&spec), *owner = (PyObject *)scope_type;
    for (const PyMethodDef *method = scope_methods; method->ml_name; method++) {
        struct binder *binder = type ? PyObject_New(struct binder, (PyTypeObject *)type) : NULL;
        if (!binder || !(binder->method = PyObject_GetAttrString(owner, method->ml_name)) ||
            PyObject_SetAttrString(owner, method->ml_name, &binder->head))
            return -1;
    }
    return 0;
}

int opg_scope_init(PyObject *module)
{
    PyObject *helpers = PyImport_ImportModule("opglass._scope");
    if (!helpers)
        return -1;
    can_suspend = PyObject_GetAttrString(helpers, "can_suspend");
    decorate = can_suspend ? PyObject_GetAttrString(helpers, "decorate") : NULL;
    to_json = decorate ? PyObject_GetAttrString(helpers, "to_json") : NULL;
    Py_DECREF(helpers);
    scope_type = to_json ? (PyTypeObject *)PyType_FromSpec(&scope_spec) : NULL;
    return scope_type && !install_binders() ? PyModule_AddType(module, scope_type) : -1;
}
