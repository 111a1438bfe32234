/* Shared objects on Linux. This is a file of its own so that a static program with no plug-ins links no dlopen. */
#define _GNU_SOURCE

#include "core/error.h"
#include "core/platform.h"

#ifdef WN_STATIC

wn_status wn_platform_load(const char *path, const char *function, wn_shared_object *object, wn_error *error) {
    (void)function, (void)object;
    return wn_fail(error, WN_ERROR_UNSUPPORTED,
                   "%s: a static build loads no plug-ins; link it into a program that calls wn_tuner_main", path);
}

void wn_platform_unload(wn_shared_object *object) {
    (void)object;
}

void (*wn_platform_system_function(const char *library, const char *function))(void) {
    (void)library, (void)function;
    return NULL;
}

#else

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <string.h>

#include "core/checksum.h"

/* Hashes the segments that are loaded, without the file's header, which says where the symbols are. False if one lies
 * past the end of the file, where the loader would die of a bus error. What is no library of our kind is left for the
 * loader to refuse. */
static bool hash_segments(const wn_mapping *file, uint64_t *hash) {
    const unsigned char *bytes = file->data;
    ElfW(Ehdr) header;
    ElfW(Phdr) segment;
    if (file->size < sizeof header)
        return true;
    memcpy(&header, bytes, sizeof header);
    if (memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_phentsize != sizeof segment)
        return true;
    if (header.e_phoff > file->size || header.e_phnum > (file->size - header.e_phoff) / sizeof segment)
        return false;
    for (size_t i = 0; i < header.e_phnum; i++) {
        memcpy(&segment, bytes + header.e_phoff + i * sizeof segment, sizeof segment);
        if (segment.p_type != PT_LOAD)
            continue;
        if (segment.p_offset > file->size || segment.p_filesz > file->size - segment.p_offset)
            return false;
        const size_t skipped = segment.p_offset == 0 && segment.p_filesz >= sizeof header ? sizeof header : 0;
        *hash = wn_xxh64(*hash, bytes + segment.p_offset + skipped, segment.p_filesz - skipped);
    }
    return true;
}

/* For a name that it knows, the loader gives the library that it has, though the file may have been replaced since.
 * That code would pass for what was hashed. So then the path is spelled in a way of this hash's own, with "/" or "./"
 * for each bit, and the loader looks at the file. */
static void *open_library(const char *path, uint64_t hash) {
    const char *slash = strrchr(path, '/'), *base = slash ? slash + 1 : path;
    const char *here = slash ? "" : "./"; /* a name with no slash would be searched for */
    char name[PATH_MAX + 2 * 64 + 2];
    wn_text text = wn_text_over(name, sizeof name);
    wn_print(&text, "%s%s", here, path);
    void *known = dlopen(name, RTLD_NOW | RTLD_LOCAL | RTLD_NOLOAD);
    if (known) {
        dlclose(known);
        text = wn_text_over(name, sizeof name);
        wn_print(&text, "%s%.*s", here, (int)(base - path), path);
        for (int bit = 0; bit < 64; bit++)
            wn_print(&text, "%s", hash >> bit & 1 ? "./" : "/");
        wn_print(&text, "%s", base);
    }
    return dlopen(name, RTLD_NOW | RTLD_LOCAL);
}

wn_status wn_platform_load(const char *path, const char *function, wn_shared_object *object, wn_error *error) {
    *object = (wn_shared_object){0};
    wn_mapping file;
    WN_TRY(wn_platform_map(path, &file, error));
    const bool whole = hash_segments(&file, &object->hash);
    wn_platform_unmap(&file);
    if (!whole)
        return wn_fail(error, WN_ERROR_FORMAT, "%s: the library is cut off; copy or build it again", path);

    object->handle = open_library(path, object->hash);
    if (!object->handle)
        return wn_fail(error, WN_ERROR_FORMAT, "cannot load the plug-in: %s", dlerror());
    void *address = dlsym(object->handle, function);
    memcpy(&object->function, &address, sizeof address);
    if (address)
        return WN_OK;
    wn_platform_unload(object);
    return wn_fail(error, WN_ERROR_FORMAT, "%s: it has no %s; a plug-in ends with WN_PLUGIN(catalog)", path, function);
}

void wn_platform_unload(wn_shared_object *object) {
    if (object->handle)
        dlclose(object->handle);
    *object = (wn_shared_object){0};
}

void (*wn_platform_system_function(const char *library, const char *function))(void) {
    void *handle = dlopen(library, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    void *address = handle ? dlsym(handle, function) : NULL;
    void (*found)(void);
    memcpy(&found, &address, sizeof address);
    if (handle)
        dlclose(handle);
    return found;
}

#endif
