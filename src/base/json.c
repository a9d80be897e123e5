#include "base/json.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

static bool is_plain(uint8_t byte)
{
    return byte >= 0x20 && byte < 0x7f && byte != '"' && byte != '\\';
}

void opg_put_json_text(struct opg_buffer *out, struct opg_text text)
{
    opg_put_byte(out, '"');
    while (text.size) {
        size_t plain = 0;
        while (plain < text.size && is_plain((uint8_t)text.data[plain]))
            plain++;
        opg_put(out, text.data, plain);
        text.data += plain;
        text.size -= plain;
        if (!text.size)
            break;
        uint32_t character = opg_text_next(&text);
        if (character == '"' || character == '\\')
            opg_put_format(out, "\\%c", (char)character);
        else if (character < 0xa0)
            opg_put_format(out, "\\u%04x", character);
        else
            opg_put_character(out, character);
    }
    opg_put_byte(out, '"');
}

void opg_put_json_double(struct opg_buffer *out, double value)
{
    if (!isfinite(value)) {
        opg_put_text(out, isnan(value) ? "\"NaN\"" : value > 0 ? "\"Infinity\"" : "\"-Infinity\"");
        return;
    }
    char digits[32];
    for (int precision = 15; precision <= 17; precision++) {
        snprintf(digits, sizeof digits, "%.*g", precision, value);
        if (strtod(digits, NULL) == value)
            break;
    }
    /* A Python host may have set a locale with a decimal comma. */
    char *comma = strchr(digits, ',');
    if (comma)
        *comma = '.';
    opg_put_text(out, digits);
}

void opg_json_key(struct opg_json *json, const char *key)
{
    if (json->needs_comma)
        opg_put_byte(json->out, ',');
    json->needs_comma = true;
    if (key) {
        opg_put_json_text(json->out, opg_text_of(key));
        opg_put_byte(json->out, ':');
    }
}

void opg_json_open(struct opg_json *json, const char *key, char bracket)
{
    opg_json_key(json, key);
    opg_put_byte(json->out, (uint8_t)bracket);
    json->needs_comma = false;
}

void opg_json_close(struct opg_json *json, char bracket)
{
    opg_put_byte(json->out, (uint8_t)bracket);
    json->needs_comma = true;
}

void opg_json_text(struct opg_json *json, const char *key, struct opg_text value)
{
    opg_json_key(json, key);
    opg_put_json_text(json->out, value);
}

void opg_json_string(struct opg_json *json, const char *key, const char *value)
{
    opg_json_text(json, key, opg_text_of(value));
}

void opg_json_int(struct opg_json *json, const char *key, int64_t value)
{
    opg_json_key(json, key);
    opg_put_format(json->out, "%" PRId64, value);
}

void opg_json_uint(struct opg_json *json, const char *key, uint64_t value)
{
    opg_json_key(json, key);
    opg_put_format(json->out, "%" PRIu64, value);
}

void opg_json_double(struct opg_json *json, const char *key, double value)
{
    opg_json_key(json, key);
    opg_put_json_double(json->out, value);
}

void opg_json_bool(struct opg_json *json, const char *key, bool value)
{
    opg_json_key(json, key);
    opg_put_text(json->out, value ? "true" : "false");
}

void opg_json_null(struct opg_json *json, const char *key)
{
    opg_json_key(json, key);
    opg_put_text(json->out, "null");
}
