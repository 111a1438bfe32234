/* What a GPU can do, and starting it with just that. */
#include <string.h>

#include "core/map.h"
#include "variants/vulkan/driver/driver.h"

/* lavapipe ends a thread's loops without a word after 65,535 iterations. This leaves room for the short ones. */
#define SOFTWARE_LOOPS 50000

/* Beyond this a single thread would keep any GPU busy until its watchdog resets it. */
#define USUAL_LOOPS (1 << 26)

#define PORTABILITY_EXTENSION "VK_KHR_portability_subset"

enum { MAX_QUEUE_FAMILIES = 16, MAX_MATRIX_SHAPES = 64 };

static bool has_extension(const wn_gpu *gpu, VkPhysicalDevice device, const char *name) {
    uint32_t count = 0;
    gpu->vk.EnumerateDeviceExtensionProperties(device, NULL, &count, NULL);
    VkExtensionProperties *all = wn_allocate_zeroed(gpu->allocator, count, sizeof *all);
    bool found = false;
    if (all && gpu->vk.EnumerateDeviceExtensionProperties(device, NULL, &count, all) >= VK_SUCCESS)
        for (uint32_t i = 0; i < count; i++)
            found |= strcmp(all[i].extensionName, name) == 0;
    wn_release(gpu->allocator, all);
    return found;
}

/* Beyond robustness, all are for subgroups of a known size and for cooperative matrices. */
typedef struct features {
    VkPhysicalDeviceFeatures2 core;
    VkPhysicalDeviceVulkan12Features v12;
    VkPhysicalDeviceVulkan13Features v13;
    wn_matrix_features matrices;
} features;

static void chain(features *all, bool modern, bool matrices) {
    *all = (features){{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, modern ? &all->v12 : NULL},
                      {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES, &all->v13},
                      {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES, matrices ? &all->matrices : NULL},
                      {WN_MATRIX_FEATURES_TYPE}};
}

static void prefer(wn_matrix_shape *best, const wn_matrix_properties *offered) {
    const wn_matrix_shape shape = {(int)offered->rows, (int)offered->columns, (int)offered->depth};
    const bool fits = 16 % shape.rows == 0 && 16 % shape.columns == 0 && shape.columns % 4 == 0 &&
                      32 % shape.depth == 0 && shape.depth % 8 == 0;
    if (fits && shape.rows * shape.columns * shape.depth > best->rows * best->columns * best->depth)
        *best = shape;
}

static void find_matrices(const wn_gpu *gpu, VkPhysicalDevice device, const features *has, wn_gpu_info *info) {
    const wn_list_matrices list =
        (wn_list_matrices)gpu->find(gpu->instance, "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR");
    wn_matrix_properties shapes[MAX_MATRIX_SHAPES];
    uint32_t count = MAX_MATRIX_SHAPES;
    for (uint32_t i = 0; i < count; i++)
        shapes[i] = (wn_matrix_properties){WN_MATRIX_PROPERTIES_TYPE};
    if (!has->matrices.present || !has->v12.vulkanMemoryModel || !has->v12.vulkanMemoryModelDeviceScope || !list ||
        list(device, &count, shapes) < VK_SUCCESS)
        return;
    for (const wn_matrix_properties *shape = shapes; shape < shapes + count; shape++) {
        if (shape->scope != WN_MATRIX_OF_SUBGROUP || shape->a != shape->b || shape->c != shape->result ||
            shape->saturates || !shape->rows || !shape->columns || !shape->depth)
            continue;
        if (shape->a == WN_MATRIX_F16 && shape->c == WN_MATRIX_F32 && has->v12.shaderFloat16)
            prefer(&info->half_matrix, shape);
        if (shape->a == WN_MATRIX_I8 && shape->c == WN_MATRIX_I32 && has->v12.shaderInt8)
            prefer(&info->byte_matrix, shape);
    }
}

/* A family that draws no graphics is not held up by a desktop. */
static bool find_queue(const wn_gpu *gpu, wn_adapter *adapter) {
    VkQueueFamilyProperties families[MAX_QUEUE_FAMILIES];
    uint32_t count = MAX_QUEUE_FAMILIES;
    gpu->vk.GetPhysicalDeviceQueueFamilyProperties(adapter->handle, &count, families);
    int best = 0;
    for (uint32_t i = 0; i < count; i++) {
        const VkQueueFlags flags = families[i].queueFlags;
        const int merit = 1 + 2 * (families[i].timestampValidBits > 0) + !(flags & VK_QUEUE_GRAPHICS_BIT);
        if ((flags & VK_QUEUE_COMPUTE_BIT) && merit > best) {
            best = merit;
            adapter->queue_family = i;
            adapter->timestamp_bits = families[i].timestampValidBits;
        }
    }
    return best > 0;
}

static bool has_shared_memory(const wn_adapter *adapter) {
    const VkMemoryPropertyFlags wanted = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT | VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT |
                                         VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    for (uint32_t i = 0; i < adapter->memory.memoryTypeCount; i++)
        if ((adapter->memory.memoryTypes[i].propertyFlags & wanted) == wanted)
            return true;
    return false;
}

static wn_gpu_kind kind_of(VkPhysicalDeviceType type) {
    switch (type) {
    case VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU: return WN_GPU_DISCRETE;
    case VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU: return WN_GPU_INTEGRATED;
    case VK_PHYSICAL_DEVICE_TYPE_CPU: return WN_GPU_SOFTWARE;
    default: return WN_GPU_VIRTUAL;
    }
}

/* Some drivers tell their version only in words. */
static void identify(const VkPhysicalDeviceProperties *about, const VkPhysicalDeviceDriverProperties *driver,
                     wn_gpu_info *info) {
    wn_text text = wn_text_over(info->name, sizeof info->name);
    wn_print(&text, "%s", about->deviceName);
    text = wn_text_over(info->driver, sizeof info->driver);
    if (*driver->driverInfo)
        wn_print(&text, "%s %s", driver->driverName, driver->driverInfo);
    else
        wn_print(&text, "version %x", about->driverVersion);
    char all[sizeof info->name + sizeof info->driver + 32];
    text = wn_text_over(all, sizeof all);
    wn_print(&text, "%x|%x|%x|%s|%s", about->vendorID, about->deviceID, about->driverVersion, info->name, info->driver);
    info->id = (uint32_t)(1 + wn_hash(WN_HASH_SEED, all, strlen(all)) % UINT32_MAX);
}

static void describe_features(wn_gpu *gpu, wn_adapter *adapter, uint32_t version, wn_gpu_info *info,
                              VkPhysicalDeviceDriverProperties *driver) {
    const bool modern = version >= VK_API_VERSION_1_3;
    VkPhysicalDeviceSubgroupSizeControlProperties sizes = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES};
    /* An older driver whose subgroups vary in size says so too, and then gets no shaders that use them. */
    driver->pNext =
        modern || has_extension(gpu, adapter->handle, VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME) ? &sizes : NULL;
    VkPhysicalDeviceSubgroupProperties subgroups = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES,
                                                    version >= VK_API_VERSION_1_2 ? (void *)driver : driver->pNext};
    gpu->vk.GetPhysicalDeviceProperties2(
        adapter->handle, &(VkPhysicalDeviceProperties2){VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &subgroups});
    driver->pNext = NULL;
    features has;
    chain(&has, modern, has_extension(gpu, adapter->handle, WN_MATRIX_EXTENSION));
    gpu->vk.GetPhysicalDeviceFeatures2(adapter->handle, &has.core);

    adapter->portability = has_extension(gpu, adapter->handle, PORTABILITY_EXTENSION);
    adapter->fixes_subgroups = has.v13.subgroupSizeControl && has.v13.computeFullSubgroups &&
                               (sizes.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT);
    if ((subgroups.supportedStages & VK_SHADER_STAGE_COMPUTE_BIT) &&
        (subgroups.supportedOperations & VK_SUBGROUP_FEATURE_ARITHMETIC_BIT) &&
        (adapter->fixes_subgroups || sizes.minSubgroupSize == sizes.maxSubgroupSize))
        info->subgroup = (int)subgroups.subgroupSize;
    if (adapter->fixes_subgroups)
        info->threads =
            (int)wn_min(info->threads, (int64_t)sizes.maxComputeWorkgroupSubgroups * subgroups.subgroupSize);
    if (info->subgroup)
        find_matrices(gpu, adapter->handle, &has, info);
}

void wn_vulkan_describe(wn_gpu *gpu, wn_adapter *adapter, wn_gpu_info *info) {
    VkPhysicalDeviceProperties about;
    gpu->vk.GetPhysicalDeviceProperties(adapter->handle, &about);
    gpu->vk.GetPhysicalDeviceMemoryProperties(adapter->handle, &adapter->memory);
    adapter->limits = about.limits;
    const bool computes = find_queue(gpu, adapter);
    const wn_gpu_kind kind = kind_of(about.deviceType);
    *info = (wn_gpu_info){
        .kind = kind,
        .unified = kind != WN_GPU_DISCRETE && has_shared_memory(adapter),
        .timestamps = adapter->timestamp_bits > 0,
        .threads = (int)wn_min(about.limits.maxComputeWorkGroupInvocations, about.limits.maxComputeWorkGroupSize[0]),
        .shared_bytes = (int)wn_min(about.limits.maxComputeSharedMemorySize, INT32_MAX),
        /* A slot is bound from an aligned place before its start. */
        .slot_bytes = wn_min(about.limits.maxStorageBufferRange, INT32_MAX) - 512,
        .loops = kind == WN_GPU_SOFTWARE ? SOFTWARE_LOOPS : USUAL_LOOPS,
    };
    VkPhysicalDeviceDriverProperties driver = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES};
    if (about.apiVersion < VK_API_VERSION_1_1)
        info->unusable = "has a driver for no more than Vulkan 1.0";
    else if (!computes)
        info->unusable = "runs no compute shaders";
    else if (about.limits.maxPerStageDescriptorStorageBuffers < WN_BINDING_COUNT - 1)
        info->unusable = "binds too few buffers to a shader";
    else
        describe_features(gpu, adapter, (uint32_t)wn_min(about.apiVersion, gpu->version), info, &driver);
    identify(&about, &driver, info);
}

/* Starting */

/* With robust access, a shader that strays cannot harm other memory or lose the GPU. */
static wn_status create_device(wn_gpu *gpu, wn_error *error) {
    const wn_adapter *adapter = gpu->adapter;
    const bool halves = gpu->info->half_matrix.rows, bytes = gpu->info->byte_matrix.rows, matrices = halves || bytes;
    features wanted;
    chain(&wanted, adapter->fixes_subgroups || matrices, matrices);
    wanted.core.features.robustBufferAccess = VK_TRUE;
    wanted.v13.subgroupSizeControl = wanted.v13.computeFullSubgroups = adapter->fixes_subgroups;
    wanted.v12.vulkanMemoryModel = wanted.v12.vulkanMemoryModelDeviceScope = wanted.matrices.present = matrices;
    wanted.v12.shaderFloat16 = halves;
    wanted.v12.shaderInt8 = bytes;
    const char *extensions[] = {PORTABILITY_EXTENSION, WN_MATRIX_EXTENSION};
    const VkDeviceQueueCreateInfo queue = {VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                           .queueFamilyIndex = adapter->queue_family, 1, &(float){1}};
    const VkDeviceCreateInfo device = {VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                       &wanted.core,
                                       .queueCreateInfoCount = 1,
                                       &queue,
                                       .enabledExtensionCount = (uint32_t)adapter->portability + matrices,
                                       extensions + !adapter->portability};
    WN_TRY(wn_vulkan_check(gpu, gpu->vk.CreateDevice(adapter->handle, &device, NULL, &gpu->device), "start", error));
    gpu->vk.GetDeviceQueue(gpu->device, adapter->queue_family, 0, &gpu->queue);
    return WN_OK;
}

static wn_status create_layout(wn_gpu *gpu, wn_error *error) {
    VkDescriptorSetLayoutBinding bindings[WN_BINDING_COUNT];
    for (uint32_t i = 0; i < WN_BINDING_COUNT; i++)
        bindings[i] = (VkDescriptorSetLayoutBinding){
            i, i == WN_ARGUMENTS_BINDING ? VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER : VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1,
            VK_SHADER_STAGE_COMPUTE_BIT};
    const VkDescriptorSetLayoutCreateInfo set = {VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                                 .bindingCount = WN_BINDING_COUNT, bindings};
    WN_TRY(wn_vulkan_check(gpu, gpu->vk.CreateDescriptorSetLayout(gpu->device, &set, NULL, &gpu->bindings), "start",
                           error));
    const VkPipelineLayoutCreateInfo layout = {VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO, .setLayoutCount = 1,
                                               &gpu->bindings};
    return wn_vulkan_check(gpu, gpu->vk.CreatePipelineLayout(gpu->device, &layout, NULL, &gpu->layout), "start", error);
}

wn_status wn_vulkan_start(wn_gpu *gpu, wn_error *error) {
    wn_status status = WN_OK;
    wn_lock_acquire(&gpu->starting);
    if (!gpu->device) {
        status = create_device(gpu, error);
        if (status == WN_OK)
            status = create_layout(gpu, error);
        if (status != WN_OK)
            wn_vulkan_stop(gpu);
    }
    wn_lock_release(&gpu->starting);
    return status;
}

void wn_vulkan_stop(wn_gpu *gpu) {
    if (!gpu->device)
        return;
    wn_vulkan_destroy_pipelines(gpu);
    gpu->vk.DestroyPipelineLayout(gpu->device, gpu->layout, NULL);
    gpu->vk.DestroyDescriptorSetLayout(gpu->device, gpu->bindings, NULL);
    gpu->vk.DestroyDevice(gpu->device, NULL);
    gpu->layout = VK_NULL_HANDLE;
    gpu->bindings = VK_NULL_HANDLE;
    gpu->device = NULL;
}
