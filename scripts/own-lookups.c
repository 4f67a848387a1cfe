// Linked into the static binary. Its glibc would load the modules that the host's nsswitch.conf names, such as
// myhostname, and with them the host's glibc, which can crash it unless both are one version.
#include <nss.h>

__attribute__((constructor)) static void use_only_built_in_lookups(void) {
    __nss_configure_lookup("hosts", "files dns");
    __nss_configure_lookup("passwd", "files");
}
