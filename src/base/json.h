/* Writes strict JSON, whatever the bytes and numbers are. */
#ifndef OPG_BASE_JSON_H
#define OPG_BASE_JSON_H

#include "base/text.h"

void opg_put_json_text(struct opg_buffer *out, struct opg_text text);
/* NaN and the infinities become the strings "NaN", "Infinity" and "-Infinity". */
void opg_put_json_double(struct opg_buffer *out, double value);
/* Whether the text is one JSON value, apart from any stray bytes in its strings. */
bool opg_is_json(struct opg_text text);

/* Places the commas. `key` is NULL inside an array and for the outermost value. */
struct opg_json {
    struct opg_buffer *out;
    bool needs_comma;
};

/* Starts a member or an element, whose value the caller then writes to `out`. */
void opg_json_key(struct opg_json *json, const char *key);
void opg_json_open(struct opg_json *json, const char *key, char bracket);
void opg_json_close(struct opg_json *json, char bracket);
void opg_json_text(struct opg_json *json, const char *key, struct opg_text value);
void opg_json_string(struct opg_json *json, const char *key, const char *value);
void opg_json_int(struct opg_json *json, const char *key, int64_t value);
void opg_json_uint(struct opg_json *json, const char *key, uint64_t value);
void opg_json_double(struct opg_json *json, const char *key, double value);
void opg_json_bool(struct opg_json *json, const char *key, bool value);
void opg_json_null(struct opg_json *json, const char *key);

#endif
