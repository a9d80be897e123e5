#include <math.h>

#include "base/json.h"
#include "base/map.h"
#include "base/units.h"
#include "base/vec.h"
#include "unit.h"

static void the_map_agrees_with_an_array_through_puts_and_removals(void **state)
{
    (void)state;
    static uint32_t expected[3][700];
    struct opg_map map = {0};
    uint64_t seed = 1;
    for (uint32_t i = 1; i < 200000; i++) {
        uint32_t space = next_random(&seed) % 3;
        uint64_t key = next_random(&seed) % 700;
        const uint32_t *found = opg_map_find(&map, space, key);
        assert_int_equal(found ? *found : 0, expected[space][key]);
        expected[space][key] = next_random(&seed) % 2 ? i : 0;
        if (expected[space][key])
            require(opg_map_put(&map, space, key, i));
        else
            opg_map_remove(&map, space, key);
    }
    opg_map_free(&map);
}

static void varints_come_back_and_a_cut_one_fails(void **state)
{
    (void)state;
    uint64_t seed = 2;
    for (int i = 0; i < 6400; i++) {
        struct opg_buffer buffer = {0};
        int64_t value = (int64_t)next_random(&seed) >> i % 64;
        opg_put_signed(&buffer, value);
        struct opg_cursor whole = opg_cursor_over(buffer.data, buffer.size);
        struct opg_cursor cut = opg_cursor_over(buffer.data, buffer.size - 1);
        assert_true(opg_take_signed(&whole) == value && !whole.failed);
        assert_true(opg_take_signed(&cut) == 0 && cut.failed);
        opg_buffer_free(&buffer);
    }
}

static void any_bytes_and_any_number_become_strict_json(void **state)
{
    (void)state;
    struct opg_buffer out = {0};
    static const char name[] = "a\"\\\n\0\xff\xc3\xa9\xed\xa0";
    opg_put_json_text(&out, (struct opg_text){name, sizeof name - 1});
    assert_true(opg_is_json((struct opg_text){(const char *)out.data, out.size}));
    assert_non_null(strstr(opg_buffer_text(&out), "\\u0000\xef\xbf\xbd\xc3\xa9\xef\xbf\xbd"));
    out.size = 0;
    opg_put_json_double(&out, NAN);
    opg_put_json_double(&out, -INFINITY);
    opg_put_json_double(&out, 0.1);
    assert_string_equal(opg_buffer_text(&out), "\"NaN\"\"-Infinity\"0.1");
    opg_buffer_free(&out);
}

static void only_one_whole_value_is_json(void **state)
{
    (void)state;
    const char *good[] = {"0", " [1, {\"a\": null}] ", "-1.5e+3", "\"\\u00e9\""};
    const char *bad[] = {"", "01", "[1,]", "{\"a\"}", "1 2", "\"\\x\"", "NaN", "[", "1."};
    for (size_t i = 0; i < OPG_COUNT(good); i++)
        assert_true(opg_is_json(opg_text_of(good[i])));
    for (size_t i = 0; i < OPG_COUNT(bad); i++)
        assert_false(opg_is_json(opg_text_of(bad[i])));
}

static void quantities_read_well_and_need_their_units(void **state)
{
    (void)state;
    int64_t ns;
    uint64_t bytes;
    assert_string_equal(opg_show_ns(12345678).text, "12.3 ms");
    assert_string_equal(opg_show_ns(999999).text, "1.00 ms");
    assert_string_equal(opg_show_bytes(4718592).text, "4.50 MiB");
    assert_string_equal(opg_show_count(1234567).text, "1,234,567");
    assert_true(opg_parse_ns("1.5s", &ns) && ns == 1500000000);
    assert_true(opg_parse_bytes("64MiB", &bytes) && bytes == 64 << 20);
    const char *bad[] = {"", "5", "-1s", "1e99s", "nans", "1s2"};
    for (size_t i = 0; i < OPG_COUNT(bad); i++)
        assert_false(opg_parse_ns(bad[i], &ns));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_map_agrees_with_an_array_through_puts_and_removals),
        cmocka_unit_test(varints_come_back_and_a_cut_one_fails),
        cmocka_unit_test(any_bytes_and_any_number_become_strict_json),
        cmocka_unit_test(only_one_whole_value_is_json),
        cmocka_unit_test(quantities_read_well_and_need_their_units),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
