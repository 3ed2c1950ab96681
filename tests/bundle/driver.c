// A Vulkan driver for tests. It hands every call to Mesa's lavapipe, which computes on the
// processor, but calls itself a graphics card, and goes wrong as these variables say:
//
//   TEST_GPU_MEMORY    allocations fail once they would add up to more than this many bytes
//   TEST_GPU_CRASH     where it crashes: library, enumerate, device, allocate or submit;
//                      or "hang", never to return from listing its devices
//   TEST_GPU_TRIGGER   if set, it crashes only while this file exists
#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { OUT_OF_DEVICE_MEMORY = -2, DISCRETE_GPU = 2, MOST_ALLOCATIONS = 4096 };

// The first fields of Vulkan's own structures, so that its headers are not needed.
typedef struct { uint32_t api, driver, vendor, id, type; } Properties;
typedef struct { uint32_t type; void *next; Properties properties; } Properties2;
typedef struct { uint32_t type; void *next; uint64_t size; } AllocateInfo;

static void *lavapipe;
static void *(*real_device_function)(void *, const char *);
static void (*real_properties)(void *, Properties *);
static void (*real_properties2)(void *, Properties2 *);
static int (*real_enumerate)(void *, void *, void *);
static int (*real_create_device)(void *, void *, void *, void *);
static int (*real_allocate)(void *, AllocateInfo *, void *, void **);
static void (*real_release)(void *, void *, void *);
static int (*real_submit)(void *, uint32_t, void *, void *);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct { void *memory; uint64_t size; } allocations[MOST_ALLOCATIONS];
static uint64_t allocated;

static int is_due(const char *place) {
    const char *crash = getenv("TEST_GPU_CRASH"), *trigger = getenv("TEST_GPU_TRIGGER");
    return crash && !strcmp(crash, place) && (!trigger || !access(trigger, F_OK));
}

static void crash_at(const char *place) {
    if (is_due(place)) *(volatile int *)0 = 0;
}

__attribute__((constructor)) static void load(void) {
    crash_at("library");
    lavapipe = dlopen("libvulkan_lvp.so", RTLD_NOW);
}

static void properties(void *card, Properties *result) {
    real_properties(card, result);
    result->type = DISCRETE_GPU;
}

static void properties2(void *card, Properties2 *result) {
    real_properties2(card, result);
    result->properties.type = DISCRETE_GPU;
}

static int enumerate(void *instance, void *count, void *cards) {
    crash_at("enumerate");
    while (is_due("hang")) sleep(1);
    return real_enumerate(instance, count, cards);
}

static int create_device(void *card, void *info, void *allocator, void *device) {
    crash_at("device");
    return real_create_device(card, info, allocator, device);
}

// Replaces the entry for `old`. Free entries are those for NULL.
static void account(void *old, void *memory, uint64_t size) {
    for (int i = 0; i < MOST_ALLOCATIONS; i++) {
        if (allocations[i].memory == old) {
            allocated += size - allocations[i].size;
            allocations[i].memory = memory;
            allocations[i].size = size;
            return;
        }
    }
}

static int allocate(void *device, AllocateInfo *info, void *allocator, void **memory) {
    crash_at("allocate");
    const char *limit = getenv("TEST_GPU_MEMORY");
    pthread_mutex_lock(&lock);
    int fits = !limit || allocated + info->size <= strtoull(limit, NULL, 10);
    int error = fits ? real_allocate(device, info, allocator, memory) : OUT_OF_DEVICE_MEMORY;
    if (!error) account(NULL, *memory, info->size);
    pthread_mutex_unlock(&lock);
    return error;
}

static void release(void *device, void *memory, void *allocator) {
    pthread_mutex_lock(&lock);
    account(memory, NULL, 0);
    pthread_mutex_unlock(&lock);
    real_release(device, memory, allocator);
}

static int submit(void *queue, uint32_t count, void *work, void *fence) {
    crash_at("submit");
    return real_submit(queue, count, work, fence);
}

static void *device_function(void *device, const char *name);

#define REPLACE(theirs, ours) \
    if (found && !strcmp(name, theirs)) return real_##ours = found, (void *)ours

static void *replaced(const char *name, void *found) {
    REPLACE("vkGetDeviceProcAddr", device_function);
    REPLACE("vkGetPhysicalDeviceProperties", properties);
    REPLACE("vkGetPhysicalDeviceProperties2", properties2);
    REPLACE("vkEnumeratePhysicalDevices", enumerate);
    REPLACE("vkCreateDevice", create_device);
    REPLACE("vkAllocateMemory", allocate);
    REPLACE("vkFreeMemory", release);
    REPLACE("vkQueueSubmit", submit);
    return found;
}

static void *device_function(void *device, const char *name) {
    return replaced(name, real_device_function(device, name));
}

void *vk_icdGetInstanceProcAddr(void *instance, const char *name) {
    void *(*real)(void *, const char *) = dlsym(lavapipe, __func__);
    return replaced(name, real(instance, name));
}

void *vk_icdGetPhysicalDeviceProcAddr(void *instance, const char *name) {
    void *(*real)(void *, const char *) = dlsym(lavapipe, __func__);
    return replaced(name, real(instance, name));
}

int vk_icdNegotiateLoaderICDInterfaceVersion(uint32_t *version) {
    int (*real)(uint32_t *) = dlsym(lavapipe, __func__);
    return real(version);
}
