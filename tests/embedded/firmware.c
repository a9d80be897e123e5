/* Runs a model ten times on a clock that wraps at 16 bits, and writes the dump to the standard
 * output. It builds for the host, and with lm3s6965.ld for a Cortex-M3 under semihosting. */
#include <opglass_embedded.h>

static uint32_t buffer[2048];
static uint64_t ticks;

static uint64_t now(void)
{
    return ticks & 0xffff;
}

static void run_model(void)
{
    OPG_SCOPE("execute");
    opg_delegate_call_begin(3);
    opg_delegate_begin(3, 0, 0, NULL, 0);
    ticks += 7000;
    opg_end();
    opg_delegate_begin(3, OPG_NO_DELEGATE_ID, opg_name("conv"), "ab", 2);
    ticks += 2000;
    opg_end();
    ticks += 1000;
    opg_end();
}

static size_t record(size_t room)
{
    static const struct opg_device_clock clock = {now, 1000000, 16};
    if (opg_embedded_start(buffer, room, &clock))
        return 0;
    opg_step();
    for (int run = 0; run < 10; run++) {
        run_model();
        opg_step();
    }
    return opg_embedded_size();
}

#if __STDC_HOSTED__
#include <stdio.h>

/* Any argument makes the buffer too small. */
int main(int argc, char **argv)
{
    (void)argv;
    return !fwrite(buffer, 1, record(argc > 1 ? 300 : sizeof buffer), stdout);
}
#else
enum {
    OPEN = 1,
    WRITE = 5,
    EXIT = 0x18,
    WRITE_BINARY = 5,
    NORMAL_EXIT = 0x20026
};

static uintptr_t ask_host(uintptr_t operation, const void *arguments)
{
    register uintptr_t r0 __asm__("r0") = operation;
    register const void *r1 __asm__("r1") = arguments;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
    return r0;
}

void *memcpy(void *to, const void *from, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((volatile char *)to)[i] = ((const char *)from)[i];
    return to;
}

static void reset(void)
{
    size_t size = record(sizeof buffer);
    uintptr_t file = ask_host(OPEN, (uintptr_t[]){(uintptr_t) "dump", WRITE_BINARY, 4});
    ask_host(WRITE, (uintptr_t[]){file, (uintptr_t)buffer, size});
    ask_host(EXIT, (void *)NORMAL_EXIT);
}

__attribute__((section(".vectors"), used)) static const void *const vectors[] = {(void *)0x20010000,
                                                                                 reset};
#endif
