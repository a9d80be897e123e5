/* The part of NVTX's injection interface that is used here. tests/vendors/layouts.c checks it
 * against NVIDIA's headers. */
#ifndef OPG_SOURCES_NVTX_ABI_H
#define OPG_SOURCES_NVTX_ABI_H

#include <stddef.h>
#include <stdint.h>

enum {
    OPG_NVTX_TABLE_CALLBACKS = 1,
    OPG_NVTX_MODULE_CORE = 1,
    OPG_NVTX_MODULE_DOMAINS = 5
};

enum opg_nvtx_core_slot {
    OPG_NVTX_MARK_EX = 1,
    OPG_NVTX_MARK_A,
    OPG_NVTX_MARK_W,
    OPG_NVTX_START_EX,
    OPG_NVTX_START_A,
    OPG_NVTX_START_W,
    OPG_NVTX_END,
    OPG_NVTX_PUSH_EX,
    OPG_NVTX_PUSH_A,
    OPG_NVTX_PUSH_W,
    OPG_NVTX_POP,
    OPG_NVTX_NAME_CATEGORY_A,
    OPG_NVTX_NAME_CATEGORY_W,
    OPG_NVTX_NAME_THREAD_A,
    OPG_NVTX_NAME_THREAD_W
};

enum opg_nvtx_domain_slot {
    OPG_NVTX_DOMAIN_MARK = 1,
    OPG_NVTX_DOMAIN_START,
    OPG_NVTX_DOMAIN_END,
    OPG_NVTX_DOMAIN_PUSH,
    OPG_NVTX_DOMAIN_POP,
    OPG_NVTX_DOMAIN_NAME_CATEGORY_A = 8,
    OPG_NVTX_DOMAIN_NAME_CATEGORY_W,
    OPG_NVTX_DOMAIN_REGISTER_A,
    OPG_NVTX_DOMAIN_REGISTER_W,
    OPG_NVTX_DOMAIN_CREATE_A,
    OPG_NVTX_DOMAIN_CREATE_W
};

enum opg_nvtx_message_type {
    OPG_NVTX_NARROW = 1,
    OPG_NVTX_WIDE,
    OPG_NVTX_REGISTERED
};

enum opg_nvtx_payload_type {
    OPG_NVTX_UINT64 = 1,
    OPG_NVTX_INT64,
    OPG_NVTX_DOUBLE,
    OPG_NVTX_UINT32,
    OPG_NVTX_INT32,
    OPG_NVTX_FLOAT
};

struct opg_nvtx_attributes {
    uint16_t version, size;
    uint32_t category;
    uint32_t colour[2];
    int32_t payload_type;
    union {
        uint64_t u64;
        int64_t i64;
        double f64;
        uint32_t u32;
        int32_t i32;
        float f32;
    } payload;
    int32_t message_type;
    const void *message;
};

typedef void (*opg_nvtx_function)(void);

struct opg_nvtx_callbacks {
    size_t size;
    /* Gives the address of each of a module's function pointers. 0 is failure. */
    int (*get_slots)(int module, opg_nvtx_function ***slots, unsigned *count);
};

#endif
