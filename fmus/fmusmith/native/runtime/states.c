/* The FMI calls that save and restore a state. A handle points to the same bytes that serialising gives. */

typedef struct {
    char guid[(sizeof GUID + 7) / 8 * 8];
    State state;
    uint64_t checksum;
} Saved;

/* Each word goes through a bijection of the sum, so any change to one word changes the result. */
static uint64_t checksum_of(const Saved *saved) {
    uint64_t sum = 0xcbf29ce484222325u, word;
    size_t offset;
    for (offset = 0; offset < sizeof *saved - sizeof sum; offset += sizeof word) {
        memcpy(&word, (const char *)saved + offset, sizeof word);
        sum = (sum ^ word) * 0x9e3779b97f4a7c15u;
        sum ^= sum >> 32;
    }
    return sum;
}

static int is_ours(const void *saved) { return saved && !strncmp((const char *)saved, GUID, sizeof GUID); }

#define NEED_STATE(call, saved) \
    if (!is_ours(saved)) return refuse(self, "%s: this is not a state of this FMU; save one with fmi2GetFMUstate", call)

fmi2Status fmi2GetFMUstate(fmi2Component c, fmi2FMUstate *handle) {
    ENTER("fmi2GetFMUstate", ANY_PHASE);
    NEED("fmi2GetFMUstate", handle);
    if (!*handle) {
        if (!(*handle = calloc(1, sizeof(Saved)))) return refuse(self, "fmi2GetFMUstate: out of memory");
        memcpy(*handle, GUID, sizeof GUID);
    }
    NEED_STATE("fmi2GetFMUstate", *handle);
    memcpy(&((Saved *)*handle)->state, &self->state, sizeof(State));
    return fmi2OK;
}

fmi2Status fmi2SetFMUstate(fmi2Component c, fmi2FMUstate handle) {
    ENTER("fmi2SetFMUstate", ANY_PHASE);
    NEED_STATE("fmi2SetFMUstate", handle);
    memcpy(&self->state, &((Saved *)handle)->state, sizeof(State));
    return fmi2OK;
}

fmi2Status fmi2FreeFMUstate(fmi2Component c, fmi2FMUstate *handle) {
    ENTER("fmi2FreeFMUstate", ANY_PHASE);
    if (!handle) return fmi2OK;
    free(*handle);
    *handle = NULL;
    return fmi2OK;
}

fmi2Status fmi2SerializedFMUstateSize(fmi2Component c, fmi2FMUstate handle, size_t *size) {
    ENTER("fmi2SerializedFMUstateSize", ANY_PHASE);
    NEED("fmi2SerializedFMUstateSize", size);
    NEED_STATE("fmi2SerializedFMUstateSize", handle);
    *size = sizeof(Saved);
    return fmi2OK;
}

fmi2Status fmi2SerializeFMUstate(fmi2Component c, fmi2FMUstate handle, fmi2Byte bytes[], size_t size) {
    ENTER("fmi2SerializeFMUstate", ANY_PHASE);
    NEED("fmi2SerializeFMUstate", bytes);
    NEED_STATE("fmi2SerializeFMUstate", handle);
    if (size < sizeof(Saved)) return refuse(self, "the buffer is too small; ask fmi2SerializedFMUstateSize");
    ((Saved *)handle)->checksum = checksum_of((Saved *)handle);
    memcpy(bytes, handle, sizeof(Saved));
    return fmi2OK;
}

fmi2Status fmi2DeSerializeFMUstate(fmi2Component c, const fmi2Byte bytes[], size_t size, fmi2FMUstate *handle) {
    Saved *saved;
    ENTER("fmi2DeSerializeFMUstate", ANY_PHASE);
    NEED("fmi2DeSerializeFMUstate", bytes && handle);
    if (size != sizeof(Saved) || !is_ours(bytes))
        return refuse(self, "this saved state is cut short or comes from another FMU; restore one from this build");
    if (!(saved = (Saved *)malloc(size))) return refuse(self, "fmi2DeSerializeFMUstate: out of memory");
    memcpy(saved, bytes, size);
    if (saved->checksum != checksum_of(saved)) {
        free(saved);
        return refuse(self, "this saved state is damaged; restore another");
    }
    *handle = saved;
    return fmi2OK;
}
