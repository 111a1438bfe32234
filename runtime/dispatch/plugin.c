/* Plug-ins that are loaded from shared objects. */
#include "core/platform.h"
#include "dispatch/context.h"

struct wn_plugin {
    wn_allocator allocator;
    wn_shared_object object;
    wn_catalog catalog;
    uint64_t *fingerprints;
};

/* Without fingerprints a changed kernel would keep its old results, so the object's own hash stands in for them. */
static wn_status read_catalog(wn_plugin *plugin, wn_error *error) {
    wn_catalog *catalog = &plugin->catalog;
    const wn_catalog *(*entry)(void) = (const wn_catalog *(*)(void))plugin->object.function;
    WN_TRY(wn_read_sized(entry(), catalog, sizeof *catalog, "wn_catalog", error));
    if (catalog->fingerprints)
        return WN_OK;
    plugin->fingerprints = wn_allocate_zeroed(&plugin->allocator, catalog->variant_count, sizeof(uint64_t));
    if (!plugin->fingerprints)
        return wn_out_of_memory(error);
    for (size_t i = 0; i < catalog->variant_count; i++)
        plugin->fingerprints[i] = plugin->object.hash;
    catalog->fingerprints = plugin->fingerprints;
    catalog->parts_fingerprint = plugin->object.hash;
    return WN_OK;
}

wn_status wn_plugin_open(const wn_allocator *allocator, const char *path, wn_plugin **plugin, wn_error *error) {
    if (plugin)
        *plugin = NULL;
    if (!path || !plugin)
        return wn_fail(error, WN_ERROR_ARGUMENT, "wn_plugin_open: the path or plugin is NULL");
    wn_allocator resolved;
    WN_TRY(wn_allocator_resolve(allocator, &resolved, error));
    wn_plugin *made = wn_allocate_zeroed(&resolved, 1, sizeof *made);
    if (!made)
        return wn_out_of_memory(error);
    made->allocator = resolved;
    wn_status status = wn_platform_load(path, "wn_plugin_entry", &made->object, error);
    if (status == WN_OK && (status = read_catalog(made, error)) != WN_OK)
        wn_error_prefix(error, "%s", path);
    if (status == WN_OK)
        *plugin = made;
    else
        wn_plugin_close(made);
    return status;
}

const wn_catalog *wn_plugin_catalog(const wn_plugin *plugin) {
    return plugin ? &plugin->catalog : NULL;
}

void wn_plugin_close(wn_plugin *plugin) {
    if (!plugin)
        return;
    const wn_allocator allocator = plugin->allocator;
    wn_platform_unload(&plugin->object);
    wn_release(&allocator, plugin->fingerprints);
    wn_release(&allocator, plugin);
}
