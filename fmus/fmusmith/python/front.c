/* The library of a Python FMU. It stands in front of pythonfmu's, and does what that one leaves undone: it finds and
   starts Python, takes any path, checks the GUID, and reports a failure as fmi2Error, even when logging is off.

   PYTHON_LIBRARY, INNER_LIBRARY and FAILURE are defined by front.py. */

#define _GNU_SOURCE
#include <ctype.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fmi2Functions.h"

#define PATH_BYTES 8192

typedef struct {
    void *library;
    fmi2Component inner;
    fmi2CallbackFunctions importers, own;
    char *name;
    char *categories; /* each between two line ends; NULL for all */
    int is_logging, has_failed, folder_handle;
} Instance;

/* pythonfmu opens its files by a narrow name, in which it turns "%20" into a space. */
static int suits_pythonfmu(const char *path) {
    for (const char *c = path; *c; c++)
        if (*c & 0x80) return 0;
    return !strstr(path, "%20");
}

#ifdef _WIN32
#include <windows.h>

#define WIDE(name, path)              \
    wchar_t name[PATH_BYTES] = {0}; \
    MultiByteToWideChar(CP_UTF8, 0, path, -1, name, PATH_BYTES - 1)

static FILE *open_file(const char *path) {
    WIDE(wide, path);
    return _wfopen(wide, L"r");
}

static void *open_library(const char *path) {
    WIDE(wide, path);
    for (wchar_t *c = wide; *c; c++) *c = *c == L'/' ? L'\\' : *c;
    return LoadLibraryW(wide);
}

static void *symbol(void *library, const char *name) { return (void *)GetProcAddress(library, name); }

static void *open_python(void) { return open_library(PYTHON_LIBRARY); }

static const char *loading_error(void) { return "it, or a library that it needs, is not on the PATH"; }

static int give_other_name(Instance *self, char *folder) {
    WIDE(wide, folder);
    return GetShortPathNameW(wide, wide, PATH_BYTES) &&
           WideCharToMultiByte(CP_UTF8, 0, wide, -1, folder, PATH_BYTES, NULL, NULL) && suits_pythonfmu(folder);
}

static void release(Instance *self) {
    if (self->library) FreeLibrary(self->library);
}
#else
#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

static FILE *open_file(const char *path) { return fopen(path, "r"); }

static void *open_library(const char *path) { return dlopen(path, RTLD_NOW); }

static void *symbol(void *library, const char *name) { return dlsym(library, name); }

/* The importer's own Python if it has one. Extension modules look for its symbols among the global ones. */
static void *open_python(void) {
    void *process = dlopen(NULL, RTLD_NOW);
    return dlsym(process, "Py_IsInitialized") ? process : dlopen(PYTHON_LIBRARY, RTLD_NOW | RTLD_GLOBAL);
}

static const char *loading_error(void) { return dlerror(); }

static int give_other_name(Instance *self, char *folder) {
    self->folder_handle = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    snprintf(folder, PATH_BYTES, "/proc/self/fd/%d", self->folder_handle);
    return access(folder, R_OK) == 0;
}

static void release(Instance *self) {
    if (self->library) dlclose(self->library);
    if (self->folder_handle >= 0) close(self->folder_handle);
}
#endif

#define INNER(name) ((name##TYPE *)symbol(self->library, #name))
#define PYTHON(result, name, parameters) ((result(*) parameters)symbol(python, #name))

/* The logger takes a printf format in which # marks a value reference, so both % and # are doubled. */
static void send_log(const Instance *self, fmi2Status status, const char *category, const char *text) {
    char *escaped = malloc(2 * strlen(text) + 1), *end = escaped;
    if (escaped && self->importers.logger) {
        for (; *text; text++) {
            if (*text == '%' || *text == '#') *end++ = *text;
            *end++ = *text;
        }
        *end = '\0';
        self->importers.logger(self->importers.componentEnvironment, self->name, status, category, escaped);
    }
    free(escaped);
}

static int refuse(const Instance *self, const char *format, ...) {
    char line[PATH_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    send_log(self, fmi2Error, "logStatusError", line);
    return 0;
}

static int is_wanted(const Instance *self, const char *category) {
    char line[256];
    snprintf(line, sizeof line, "\n%s\n", category);
    return self->is_logging &&
           (!self->categories || strstr(self->categories, line) || strstr(self->categories, "\nlogAll\n"));
}

/* An exception would make pythonfmu drop references twice, so the Python side sends a failure as a message. */
static void hear(fmi2ComponentEnvironment environment, fmi2String name, fmi2Status status, fmi2String category,
                 fmi2String text, ...) {
    Instance *self = environment;
    const int is_failure = category && !strcmp(category, FAILURE);
    self->has_failed |= is_failure;
    if (is_failure || !category) category = "logStatusError";
    if (status == fmi2Error || status == fmi2Fatal || is_wanted(self, category)) send_log(self, status, category, text);
}

static fmi2Status outcome(Instance *self, fmi2Status status) {
    const int has_failed = self->has_failed;
    self->has_failed = 0;
    return has_failed ? fmi2Error : status;
}

/* pythonfmu passes on what a new slave has logged only with the next call. */
static fmi2Status outcome_of_making(Instance *self) {
    return outcome(self, INNER(fmi2GetReal)(self->inner, NULL, 0, NULL));
}

/* From file:/x, file:///x or file://localhost/x. */
static void path_of(const char *uri, int decodes, char *path) {
    const char *end = path + PATH_BYTES - 1;
    if (!strncmp(uri, "file:", 5)) uri += 5;
    if (!strncmp(uri, "//localhost/", 12)) uri += 11;
    while (!strncmp(uri, "///", 3)) uri += 2;
#ifdef _WIN32
    const char *drive = uri + strspn(uri, "/");
    if (drive[0] && (drive[1] == ':' || !_strnicmp(drive + 1, "%3A", 3))) uri = drive;
#endif
    for (; *uri && path < end; uri++) {
        const int is_escape =
            decodes && *uri == '%' && isxdigit((unsigned char)uri[1]) && isxdigit((unsigned char)uri[2]);
        *path++ = is_escape ? (char)strtol((char[]){uri[1], uri[2], 0}, NULL, 16) : *uri;
        if (is_escape) uri += 2;
    }
    *path = '\0';
}

static int find_resources(const Instance *self, const char *uri, const char *guid, char *folder) {
    /* Some importers escape nothing. */
    for (int decodes = 1; decodes >= 0; decodes--) {
        char path[PATH_BYTES + 32], entry[128] = "";
        path_of(uri, decodes, folder);
        snprintf(path, sizeof path, "%s/slavemodule.txt", folder);
        FILE *file = open_file(path);
        if (!file) continue;
        const char *own_guid = fgets(entry, sizeof entry, file) ? entry + strlen("fmu_") : "";
        fclose(file);
        return !strcmp(guid, own_guid) || refuse(self, "the GUID is not this FMU's, %s; import it again", own_guid);
    }
    return refuse(self, "its resources are not at \"%s\"; unpack the whole FMU, and give that folder's URI", uri);
}

/* Python is never ended: NumPy and CasADi cannot be started twice, nor be ended once the process is exiting. */
static void start_python(void *python) {
    static atomic_flag is_busy = ATOMIC_FLAG_INIT;
    while (atomic_flag_test_and_set(&is_busy)) continue;
    if (!PYTHON(int, Py_IsInitialized, (void))()) {
        PYTHON(void, Py_InitializeEx, (int))(0);
        PYTHON(void *, PyEval_SaveThread, (void))();
    }
    atomic_flag_clear(&is_busy);
}

static int make_inner(Instance *self, const char *guid, const char *uri, fmi2Boolean visible) {
    char folder[PATH_BYTES], path[PATH_BYTES + 64];
    if (!find_resources(self, uri, guid, folder)) return 0;
    void *python = open_python();
    if (!python)
        return refuse(self, "this FMU needs Python's library, %s (%s); put its folder on the library path, or build "
                            "the FMU with the native back end", PYTHON_LIBRARY, loading_error());
    snprintf(path, sizeof path, "%s/%s", folder, INNER_LIBRARY);
    if (!(self->library = open_library(path))) return refuse(self, "%s cannot be loaded: %s", path, loading_error());
    if (!suits_pythonfmu(folder) && !give_other_name(self, folder))
        return refuse(self, "pythonfmu cannot read \"%s\"; unpack the FMU where the path is plain ASCII", uri);
    start_python(python);
    const int lock = PYTHON(int, PyGILState_Ensure, (void))();
    self->inner = INNER(fmi2Instantiate)(self->name, fmi2CoSimulation, guid, folder, &self->own, visible, fmi2True);
    /* This drops only its record of Python, which it would otherwise free twice as the process exits. */
    ((void (*)(void))symbol(self->library, "finalizePythonInterpreter"))();
    PYTHON(void, PyGILState_Release, (int))(lock);
    return self->inner && outcome_of_making(self) == fmi2OK;
}

const char *fmi2GetTypesPlatform(void) { return fmi2TypesPlatform; }

const char *fmi2GetVersion(void) { return fmi2Version; }

void fmi2FreeInstance(fmi2Component c) {
    Instance *self = c;
    if (!self) return;
    if (self->inner) INNER(fmi2FreeInstance)(self->inner);
    release(self);
    free(self->categories);
    free(self->name);
    free(self);
}

fmi2Component fmi2Instantiate(fmi2String name, fmi2Type type, fmi2String guid, fmi2String resources,
                              const fmi2CallbackFunctions *functions, fmi2Boolean visible, fmi2Boolean logging) {
    Instance *self = calloc(1, sizeof *self);
    if (!self || !(self->name = strdup(name ? name : ""))) {
        free(self);
        return NULL;
    }
    if (functions) memcpy(&self->importers, functions, sizeof *functions);
    memcpy(&self->own, &(fmi2CallbackFunctions){hear, calloc, free, NULL, self}, sizeof self->own);
    self->is_logging = logging;
    self->folder_handle = -1;
    if (type != fmi2CoSimulation) refuse(self, "this FMU offers co-simulation only; import it as that");
    else if (make_inner(self, guid ? guid : "", resources ? resources : "", visible)) return self;
    fmi2FreeInstance(self);
    return NULL;
}

fmi2Status fmi2SetDebugLogging(fmi2Component c, fmi2Boolean on, size_t count, const fmi2String categories[]) {
    Instance *self = c;
    size_t bytes = 2;
    if (!self || (count && !categories)) return fmi2Error;
    for (size_t i = 0; i < count; i++) bytes += categories[i] ? strlen(categories[i]) + 1 : 0;
    free(self->categories);
    self->is_logging = on;
    self->categories = count ? malloc(bytes) : NULL;
    if (!self->categories) return fmi2OK;
    strcpy(self->categories, "\n");
    for (size_t i = 0; i < count; i++)
        if (categories[i]) strcat(strcat(self->categories, categories[i]), "\n");
    return fmi2OK;
}

fmi2Status fmi2Reset(fmi2Component c) {
    Instance *self = c;
    return self && INNER(fmi2Reset)(self->inner) == fmi2OK ? outcome_of_making(self) : fmi2Error;
}

fmi2Status fmi2FreeFMUstate(fmi2Component c, fmi2FMUstate *state) {
    Instance *self = c;
    if (!self || !state) return fmi2Error;
    const fmi2Status status = INNER(fmi2FreeFMUstate)(self->inner, state);
    *state = NULL;
    return status;
}

#define FORWARD(name, arguments, ...)                                                   \
    fmi2Status name(fmi2Component c, ##__VA_ARGS__) {                                   \
        Instance *self = c;                                                             \
        return self ? outcome(self, INNER(name) arguments) : fmi2Error;                 \
    }
#define ACCESS(name, Value) \
    FORWARD(name, (self->inner, r, n, values), const fmi2ValueReference r[], size_t n, Value values[])
#define DERIVATIVES(name, Value)                                                              \
    FORWARD(name, (self->inner, r, n, orders, values), const fmi2ValueReference r[], size_t n, \
            const fmi2Integer orders[], Value values[])
#define STATUS(name, Value) FORWARD(name, (self->inner, kind, value), const fmi2StatusKind kind, Value *value)

FORWARD(fmi2SetupExperiment, (self->inner, has_tolerance, tolerance, start, has_stop, stop), fmi2Boolean has_tolerance,
        fmi2Real tolerance, fmi2Real start, fmi2Boolean has_stop, fmi2Real stop)
FORWARD(fmi2EnterInitializationMode, (self->inner))
FORWARD(fmi2ExitInitializationMode, (self->inner))
FORWARD(fmi2DoStep, (self->inner, time, step, is_final), fmi2Real time, fmi2Real step, fmi2Boolean is_final)
FORWARD(fmi2CancelStep, (self->inner))
FORWARD(fmi2Terminate, (self->inner))
ACCESS(fmi2GetReal, fmi2Real)
ACCESS(fmi2GetInteger, fmi2Integer)
ACCESS(fmi2GetBoolean, fmi2Boolean)
ACCESS(fmi2GetString, fmi2String)
ACCESS(fmi2SetReal, const fmi2Real)
ACCESS(fmi2SetInteger, const fmi2Integer)
ACCESS(fmi2SetBoolean, const fmi2Boolean)
ACCESS(fmi2SetString, const fmi2String)
FORWARD(fmi2GetFMUstate, (self->inner, state), fmi2FMUstate *state)
FORWARD(fmi2SetFMUstate, (self->inner, state), fmi2FMUstate state)
FORWARD(fmi2SerializedFMUstateSize, (self->inner, state, size), fmi2FMUstate state, size_t *size)
FORWARD(fmi2SerializeFMUstate, (self->inner, state, bytes, size), fmi2FMUstate state, fmi2Byte bytes[], size_t size)
FORWARD(fmi2DeSerializeFMUstate, (self->inner, bytes, size, state), const fmi2Byte bytes[], size_t size,
        fmi2FMUstate *state)
FORWARD(fmi2GetDirectionalDerivative, (self->inner, unknowns, m, knowns, n, seeds, results),
        const fmi2ValueReference unknowns[], size_t m, const fmi2ValueReference knowns[], size_t n,
        const fmi2Real seeds[], fmi2Real results[])
DERIVATIVES(fmi2SetRealInputDerivatives, const fmi2Real)
DERIVATIVES(fmi2GetRealOutputDerivatives, fmi2Real)
STATUS(fmi2GetStatus, fmi2Status)
STATUS(fmi2GetRealStatus, fmi2Real)
STATUS(fmi2GetIntegerStatus, fmi2Integer)
STATUS(fmi2GetBooleanStatus, fmi2Boolean)
STATUS(fmi2GetStringStatus, fmi2String)
