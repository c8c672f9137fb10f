/* What Numba's code expects from its runtime. Temporaries come from blocks that the instance keeps and reuses, so a
   step asks the system for memory only when it needs more than the reserve and than any step before it. */

#define LARGEST_TEMPORARY ((size_t)1 << 31)
#define INTERNAL __attribute__((visibility("hidden")))

struct Block {
    Block *next, *next_free;
    size_t size_class, is_reserve;
};

/* The first five members are laid out as Numba reads them. */
typedef struct {
    size_t references;
    void (*destructor)(void *data, size_t size, void *unused);
    void *resizable, *data;
    size_t size, padding;
} MemInfo;

typedef struct {
    const char *text;
} Exception;

typedef int32_t CompiledMethod(void **result, const Exception **exception, double *values, double time, double step);

/* Numba's calls carry no context, and a thread runs one instance at a time. */
static _Thread_local Instance *running;

static void give_back(Instance *self, Block *block) {
    block->next_free = self->free_blocks[block->size_class];
    self->free_blocks[block->size_class] = block;
}

static Block *new_block(Instance *self, size_t size_class) {
    const size_t size = sizeof(Block) + ((size_t)1 << size_class), is_reserve = self->reserve_used + size <= RESERVE_BYTES;
    Block *block = is_reserve ? (Block *)(self->reserve + self->reserve_used / 8) : malloc(size);
    if (!block) return NULL;
    self->reserve_used += is_reserve ? size : 0;
    *block = (Block){self->blocks, NULL, size_class, is_reserve};
    return self->blocks = block;
}

INTERNAL void *NRT_Allocate(size_t size) {
    Instance *self = running;
    const size_t size_class = (size_t)(64 - __builtin_clzll(size | 127));
    Block *block;
    if (size > LARGEST_TEMPORARY) return NULL;
    if ((block = self->free_blocks[size_class])) self->free_blocks[size_class] = block->next_free;
    else block = new_block(self, size_class);
    return block ? block + 1 : NULL;
}

INTERNAL void NRT_Free(void *data) {
    if (data) give_back(running, (Block *)data - 1);
}

INTERNAL MemInfo *NRT_MemInfo_alloc_dtor(size_t size, void (*destructor)(void *, size_t, void *)) {
    MemInfo *info = size > LARGEST_TEMPORARY ? NULL : NRT_Allocate(sizeof(MemInfo) + size);
    if (info) *info = (MemInfo){1, destructor, NULL, info + 1, size, 0};
    return info;
}

INTERNAL MemInfo *NRT_MemInfo_alloc(size_t size) { return NRT_MemInfo_alloc_dtor(size, NULL); }

INTERNAL MemInfo *NRT_MemInfo_alloc_aligned(size_t size, unsigned alignment) { return NRT_MemInfo_alloc(size); }

INTERNAL void *NRT_MemInfo_varsize_alloc(MemInfo *info, size_t size) {
    info->size = size;
    return info->data = info->resizable = NRT_Allocate(size);
}

INTERNAL void NRT_MemInfo_varsize_free(MemInfo *info, void *data) {
    NRT_Free(data);
    if (data == info->data) info->data = info->resizable = NULL;
}

INTERNAL void *NRT_MemInfo_varsize_realloc(MemInfo *info, size_t size) {
    void *old = info->data;
    const size_t kept = size < info->size ? size : info->size;
    if (NRT_MemInfo_varsize_alloc(info, size)) memcpy(info->data, old, kept);
    NRT_Free(old);
    return info->data;
}

/* A list's destructor takes its data alone; the calling conventions in use let it ignore the other arguments. */
INTERNAL MemInfo *NRT_MemInfo_new_varsize_dtor(size_t size, void (*destructor)(void *, size_t, void *)) {
    MemInfo *info = NRT_MemInfo_alloc_dtor(0, destructor);
    return info && NRT_MemInfo_varsize_alloc(info, size) ? info : NULL;
}

INTERNAL MemInfo *NRT_MemInfo_new_varsize(size_t size) { return NRT_MemInfo_new_varsize_dtor(size, NULL); }

INTERNAL void NRT_MemInfo_call_dtor(MemInfo *info) {
    if (info->destructor) info->destructor(info->data, info->size, NULL);
    NRT_Free(info->resizable);
    NRT_Free(info);
}

INTERNAL void fmusmith_log(const char *text, const double *numbers, int64_t count) {
    Instance *self = running;
    log_event(&self->state.memory, text, numbers, count);
    running = self; /* the importer's logger may have stepped another instance */
}

/* A text that starts with @ says all there is to say; any other is prefixed with the method's place. */
static int64_t run_compiled(Memory *m, CompiledMethod *method, double step, const char *place) {
    Instance *self = running = (Instance *)m;
    const Exception *exception = NULL;
    void *result;
    Block *block;
    const int32_t status = method(&result, &exception, m->values, m->time, step);
    if (status == 0 || status == -2) return 0; /* -2 is Numba's "returned None" */
    self->failure_text = status > 0 && exception ? exception->text : "the compiled code failed";
    self->failure_place = *self->failure_text == '@' ? "" : place;
    self->failure_text += *self->failure_text == '@';
    /* An exception skips the code that frees temporaries. */
    memset(self->free_blocks, 0, sizeof self->free_blocks);
    for (block = self->blocks; block; block = block->next) give_back(self, block);
    return RAISED;
}

static void free_arena(Instance *self) {
    while (self->blocks) {
        Block *block = self->blocks;
        self->blocks = block->next;
        if (!block->is_reserve) free(block);
    }
}
