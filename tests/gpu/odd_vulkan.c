/* A libvulkan.so.1 that passes all on to the one at $ODD_LOADER, but for what $ODD names:
 *
 *   discrete   the GPU says that it is a discrete one
 *   upgraded   its driver has another version
 *   small      it has no subgroups, and the least limits that Vulkan allows
 *   stillborn  the driver crashes as it starts
 *   lost, full, crash, hang, idle   with a dispatch in it, a submit loses the GPU, runs out of memory, crashes, never
 *              ends, or does nothing; but only for workgroups of $ODD_WORKGROUP threads, if that is set
 *
 * Each submit and each compiled pipeline adds a line to the file $ODD_LOG. */
#define VK_NO_PROTOTYPES
#include <dlfcn.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <vulkan/vulkan_core.h>

static PFN_vkGetInstanceProcAddr find;
static VkInstance instance;

#define REAL(name) ((PFN_##name)find(instance, #name))

static bool is(const char *oddity) {
    const char *named = getenv("ODD");
    return named && strcmp(named, oddity) == 0;
}

static void note(const char *event) {
    const char *path = getenv("ODD_LOG");
    FILE *file = path ? fopen(path, "a") : NULL;
    if (file) {
        fprintf(file, "%s\n", event);
        fclose(file);
    }
}

/* Handles that are cursed. A new object at an old address replaces the old one. */
typedef struct curses {
    const void *handles[4096];
    size_t count;
} curses;

static curses pipelines, buffers;

static bool set_curse(curses *all, const void *handle, bool cursed) {
    size_t at = 0;
    while (at < all->count && all->handles[at] != handle)
        at++;
    const bool was = at < all->count;
    if (was && !cursed)
        all->handles[at] = all->handles[--all->count];
    if (!was && cursed && all->count < sizeof all->handles / sizeof *all->handles)
        all->handles[all->count++] = handle;
    return was;
}

static bool is_cursed(curses *all, const void *handle) {
    const bool cursed = set_curse(all, handle, false);
    set_curse(all, handle, cursed);
    return cursed;
}

static void get_properties(VkPhysicalDevice device, VkPhysicalDeviceProperties *about) {
    if (is("stillborn"))
        raise(SIGSEGV);
    REAL(vkGetPhysicalDeviceProperties)(device, about);
    about->deviceType = is("discrete") ? VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU : about->deviceType;
    about->driverVersion += is("upgraded");
    if (is("small")) {
        about->limits.maxComputeWorkGroupInvocations = 128;
        about->limits.maxComputeSharedMemorySize = 16384;
        about->limits.maxComputeWorkGroupCount[0] = 7; /* so that short launches are folded too */
    }
}

static void get_more_properties(VkPhysicalDevice device, VkPhysicalDeviceProperties2 *about) {
    REAL(vkGetPhysicalDeviceProperties2)(device, about);
    if (is("small"))
        ((VkPhysicalDeviceSubgroupProperties *)about->pNext)->supportedOperations = VK_SUBGROUP_FEATURE_BASIC_BIT;
}

static VkResult create_pipelines(VkDevice device, VkPipelineCache cache, uint32_t count,
                                 const VkComputePipelineCreateInfo *wanted, const VkAllocationCallbacks *allocator,
                                 VkPipeline *made) {
    note("compile");
    const VkResult result = REAL(vkCreateComputePipelines)(device, cache, count, wanted, allocator, made);
    const char *workgroup = getenv("ODD_WORKGROUP");
    const int32_t threads = *(const int32_t *)wanted->stage.pSpecializationInfo->pData;
    set_curse(&pipelines, *made, !workgroup || strtol(workgroup, NULL, 10) == threads);
    return result;
}

static VkResult begin_buffer(VkCommandBuffer buffer, const VkCommandBufferBeginInfo *how) {
    set_curse(&buffers, buffer, false);
    return REAL(vkBeginCommandBuffer)(buffer, how);
}

static void bind_pipeline(VkCommandBuffer buffer, VkPipelineBindPoint point, VkPipeline pipeline) {
    if (is_cursed(&pipelines, pipeline))
        set_curse(&buffers, buffer, true);
    REAL(vkCmdBindPipeline)(buffer, point, pipeline);
}

static VkResult submit(VkQueue queue, uint32_t count, const VkSubmitInfo *work, VkFence fence) {
    note("submit");
    const bool cursed = is_cursed(&buffers, *work->pCommandBuffers);
    if (cursed && (is("lost") || is("full")))
        return is("lost") ? VK_ERROR_DEVICE_LOST : VK_ERROR_OUT_OF_DEVICE_MEMORY;
    if (cursed && is("crash"))
        raise(SIGSEGV);
    if (cursed && is("hang"))
        return VK_SUCCESS;
    if (cursed && is("idle"))
        return REAL(vkQueueSubmit)(queue, 1, &(VkSubmitInfo){VK_STRUCTURE_TYPE_SUBMIT_INFO}, fence);
    return REAL(vkQueueSubmit)(queue, count, work, fence);
}

PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance own, const char *name);

PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance own, const char *name) {
    static const struct {
        const char *name;
        PFN_vkVoidFunction function;
    } replaced[] = {{"vkGetPhysicalDeviceProperties", (PFN_vkVoidFunction)get_properties},
                    {"vkGetPhysicalDeviceProperties2", (PFN_vkVoidFunction)get_more_properties},
                    {"vkCreateComputePipelines", (PFN_vkVoidFunction)create_pipelines},
                    {"vkBeginCommandBuffer", (PFN_vkVoidFunction)begin_buffer},
                    {"vkCmdBindPipeline", (PFN_vkVoidFunction)bind_pipeline},
                    {"vkQueueSubmit", (PFN_vkVoidFunction)submit}};
    if (!find) {
        note("load");
        void *address = dlsym(dlopen(getenv("ODD_LOADER"), RTLD_NOW), "vkGetInstanceProcAddr");
        memcpy(&find, &address, sizeof address);
    }
    instance = own ? own : instance;
    for (size_t i = 0; i < sizeof replaced / sizeof *replaced; i++)
        if (strcmp(name, replaced[i].name) == 0)
            return replaced[i].function;
    return find(own, name);
}
