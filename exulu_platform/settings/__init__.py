"""Django's settings, read from environment variables. docs/reference/settings.md lists them."""

from datetime import timedelta
from pathlib import Path
from urllib.parse import urlsplit

from exulu_platform.data_folder import DataFolder
from exulu_platform.serving import address
from exulu_platform.settings import broker, completeness, database, keys, logs
from exulu_platform.settings import environment as env

DEBUG = env.read("EXULU_DEBUG", env.boolean, False)
DATA_FOLDER = DataFolder(Path(env.text("EXULU_DATA_DIR", "data")).expanduser().resolve())
DATABASES = {"default": database.configure(DATA_FOLDER)}
completeness.require(database=DATABASES["default"])  # This must run before any key is generated.
SECRET_KEY = keys.secret_key(DATA_FOLDER)
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
LOGGING = logs.configure()
TIME_ZONE = env.read("EXULU_TIME_ZONE", env.time_zone, "UTC")

# The platform

SERVED_URL = env.text("EXULU_SERVED_URL") or DATA_FOLDER.read(address.RECORD) or address.url()
EXULU_PUBLIC_URL = env.read("EXULU_PUBLIC_URL", env.origin, SERVED_URL)
EXULU_ENCRYPTION_KEYS = keys.encryption_keys(DATA_FOLDER)
EXULU_DEMO = env.read("EXULU_DEMO", env.boolean, False)
EXULU_MCP = env.read("EXULU_MCP", env.boolean, EXULU_DEMO)
EXULU_CORS_ORIGINS = env.read("EXULU_CORS_ORIGINS", env.origins, list[str]())
EXULU_TRACING = bool(env.text("OTEL_EXPORTER_OTLP_ENDPOINT") or env.text("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"))
# With a database on another machine, the data folder is this machine's alone, so it can't hold the files.
_own_folder = "" if completeness.is_remote(DATABASES["default"]) else (DATA_FOLDER.root.absolute() / "files").as_uri()
EXULU_MCP_SERVERS = env.text("EXULU_MCP_SERVERS")
EXULU_FILES_URL = env.text("EXULU_FILES_URL") or _own_folder
EXULU_WEB_THREADS = env.read("EXULU_WEB_THREADS", env.positive_count, 16)

# These settings exist only if the environment sets them. `tools_app.ExuluConfig` holds their defaults.
globals().update(
    env.present(
        EXULU_TOOL_MODULES=env.names,
        EXULU_WORKERS=env.boolean,
        EXULU_MANIFEST_ENV=env.names,
        EXULU_METRICS_TOKEN=str,
        EXULU_RETENTION_DAYS=env.positive_count,
        EXULU_OIDC_ISSUER=str,
        EXULU_OIDC_CLIENT_ID=str,
        EXULU_OIDC_CLIENT_SECRET=str,
        EXULU_OIDC_SCOPES=str,
        EXULU_OIDC_GROUPS_CLAIM=str,
        EXULU_OIDC_ADMIN_GROUP=str,
        EXULU_OIDC_AUDIENCE=str,
        EXULU_OIDC_CLIENTS=env.names,
        EXULU_OIDC_TRUSTED_CLAIMS=env.names,
        EXULU_OIDC_DOMAINS=env.names,
        EXULU_OIDC_MAX_DAYS=env.positive_count,
        EXULU_PASSWORD_LOGIN=env.boolean,
        EXULU_RATE_LIMIT=env.count,
        EXULU_POOL_SIZE=env.positive_count,
        EXULU_MAX_WAITERS=env.positive_count,
        EXULU_MAX_BODY_BYTES=env.positive_count,
        EXULU_MAX_RESULT_BYTES=env.positive_count,
        EXULU_MAX_FILE_BYTES=env.positive_count,
        EXULU_MAX_USER_FILE_BYTES=env.positive_count,
        EXULU_MAX_REPLY_CHARS=env.positive_count,
        EXULU_MAX_PROGRESS_EVENTS=env.positive_count,
        EXULU_HEARTBEAT_SECONDS=env.seconds,
        EXULU_SHUTDOWN_SECONDS=env.seconds,
    )
)
_redis_url = broker.redis_url()
if _redis_url:
    EXULU_REDIS_URL = _redis_url
CELERY = broker.configure(DATA_FOLDER, _redis_url)

# Apps and requests

INSTALLED_APPS = [
    "exulu_platform",
    "tools_app",  # It comes before the admin, whose templates it overrides.
    "tools_app.menu.AdminConfig",  # Django's admin, with our menu.
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "axes",
    "corsheaders",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "oauth2_provider",
    "rest_framework",
    "simple_history",
    *(["exulu_platform.demo"] if EXULU_DEMO else []),
]

MIDDLEWARE = [
    "exulu_platform.health.probes",
    "tools_app.middleware.request_ids",
    "tools_app.middleware.browser_origins",
    "corsheaders.middleware.CorsMiddleware",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "tools_app.middleware.SignOn",
    "simple_history.middleware.HistoryRequestMiddleware",
    "exulu_platform.login_throttle.Throttle",
    "axes.middleware.AxesMiddleware",
]

ROOT_URLCONF = "exulu_platform.urls"
WSGI_APPLICATION = "exulu_platform.wsgi.application"

# In a wheel the templates are inside `tools_app`, and the folder above this package is site-packages.
_checkout = Path(__file__).resolve().parents[2]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_checkout / "templates"] if (_checkout / "manage.py").exists() else [],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]

FORMAT_MODULE_PATH = "exulu_platform.formats"

STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True  # Files are served from the apps' folders, so nobody has to run collectstatic.

# Django's limit is never below ours, so a body that is too large gets our 413 response.
DATA_UPLOAD_MAX_MEMORY_SIZE = max(16 * 2**20, env.read("EXULU_MAX_BODY_BYTES", env.positive_count, 0))

_own_hosts = [(urlsplit(url).hostname or "").removesuffix(".") for url in (EXULU_PUBLIC_URL, SERVED_URL)]
ALLOWED_HOSTS = [
    "localhost",
    "127.0.0.1",
    "[::1]",
    *(f"[{host}]" if ":" in host else host for host in _own_hosts),
    *env.names(env.text("EXULU_ALLOWED_HOSTS")),
]
CSRF_FAILURE_VIEW = "tools_app.pages.unsent.csrf_failure"
CSRF_TRUSTED_ORIGINS = [EXULU_PUBLIC_URL]
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = EXULU_PUBLIC_URL.startswith("https://")
SECURE_SSL_HOST = urlsplit(EXULU_PUBLIC_URL).netloc
SECURE_REDIRECT_EXEMPT = [r"^(api/v1/|mcp/|metrics$|o/token/|demo/)"]  # Internal clients may use http.
SECURE_HSTS_SECONDS = env.read("EXULU_HSTS_SECONDS", env.count, 30 * 86400)  # Django sends it only over https.
SILENCED_SYSTEM_CHECKS = [
    "security.W005",  # Only the domain's owner can decide on HSTS for subdomains.
    "security.W021",  # The same goes for the HSTS preload list.
    "oauth2_provider.W008",  # MCP clients need http redirects on loopback. Our validator refuses them elsewhere.
]
# Django's default would cut a login or consent popup off from the chat page that opened it.
SECURE_CROSS_ORIGIN_OPENER_POLICY = None

# Pages on other origins must send a token. We never allow their cookies.
CORS_ALLOWED_ORIGINS = [origin for origin in EXULU_CORS_ORIGINS if origin != "*"]
CORS_ALLOW_ALL_ORIGINS = "*" in EXULU_CORS_ORIGINS
CORS_URLS_REGEX = r"^/(api/v1/|mcp/|\.well-known/|o/(token|revoke_token|register)/)"
CORS_ALLOW_HEADERS = ["*", "authorization"]  # Browsers don't count Authorization under the wildcard.
CORS_EXPOSE_HEADERS = [
    "content-disposition",
    "retry-after",
    "www-authenticate",
    "x-request-id",
    "x-vercel-ai-ui-message-stream",
]

# Logins and tokens

LOGIN_URL = "login"
LOGIN_REDIRECT_URL = "home"
LOGOUT_REDIRECT_URL = "login"
PASSWORD_RESET_TIMEOUT = 3600
AUTHENTICATION_BACKENDS = [
    "axes.backends.AxesStandaloneBackend",
    "tools_app.people.backends.NoPermissionsForDelegatedUsers",
    "django.contrib.auth.backends.ModelBackend",
]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ["UserAttributeSimilarity", "MinimumLength", "CommonPassword", "NumericPassword"]
]
AUTH_PASSWORD_VALIDATORS.append({"NAME": "tools_app.people.revoking.OnNewPassword"})
PASSWORD_HASHERS = ["django.contrib.auth.hashers.PBKDF2PasswordHasher", "exulu_platform.hashers.ClientSecretHasher"]

# A lock applies to one username at one address, so a stranger can't lock out a user, nor one user a whole office.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_RESET_ON_SUCCESS = True
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_ENABLE_RETRY_AFTER_HEADER = True
AXES_LOCKOUT_TEMPLATE = "tools_app/locked_out.html"

OAUTH2_PROVIDER_APPLICATION_MODEL = "oauth2_provider.Application"  # makemigrations needs these two settings.
OAUTH2_PROVIDER_ACCESS_TOKEN_MODEL = "oauth2_provider.AccessToken"
OAUTH2_PROVIDER = {
    "SCOPES_BACKEND_CLASS": "tools_app.api.scopes.GrantedScopes",
    "OAUTH2_VALIDATOR_CLASS": "tools_app.api.scopes.Validator",
    "CLIENT_SECRET_HASHER": "client_secret_pbkdf2_sha256",
    "REFRESH_TOKEN_REUSE_PROTECTION": True,
    "OAUTH2_GRANT_TYPES_SUPPORTED": ["authorization_code", "client_credentials", "refresh_token"],
    "OAUTH2_TOKEN_ENDPOINT_AUTH_METHODS_SUPPORTED": ["client_secret_basic", "client_secret_post", "none"],
    "COMPLIANT_BCP_RFC9700_AUTHZ_RESPONSE_ISS": True,
    # MCP clients register themselves, and listen on a port of their own choice.
    "DCR_ENABLED": EXULU_MCP,
    "CIMD_ENABLED": EXULU_MCP,
    "DCR_REGISTRATION_PERMISSION_CLASSES": ["tools_app.api.registration.McpClients"],
    "CIMD_REGISTRATION_PERMISSION_CLASSES": ["tools_app.api.registration.MetadataClients"],
    "ALLOW_LOCALHOST_LOOPBACK": True,
    # These refuse the implicit and password grants, plain PKCE and tokens in URLs, and store tokens hashed.
    "COMPLIANT_BCP_RFC9700_IMPLICIT_GRANT": True,
    "COMPLIANT_BCP_RFC9700_PASSWORD_GRANT": True,
    "COMPLIANT_BCP_RFC9700_PKCE_METHOD": True,
    "COMPLIANT_BCP_RFC9700_ACCESS_TOKEN_TRANSPORT": True,
    "COMPLIANT_BCP_RFC9700_TOKEN_STORAGE": True,
    **({"SCOPES": {"calendar:read": "See the events in your demo calendar"}} if EXULU_DEMO else {}),
}

# Mail is discarded unless EMAIL_HOST is set.

EMAIL_HOST = env.text("EMAIL_HOST")
EMAIL_BACKEND = f"django.core.mail.backends.{'smtp' if EMAIL_HOST else 'dummy'}.EmailBackend"
EMAIL_PORT = env.read("EMAIL_PORT", env.positive_count, 587)
EMAIL_HOST_USER = env.text("EMAIL_HOST_USER")
EMAIL_HOST_PASSWORD = env.text("EMAIL_HOST_PASSWORD")
EMAIL_USE_SSL = env.read("EMAIL_USE_SSL", env.boolean, EMAIL_PORT == 465)
EMAIL_USE_TLS = env.read("EMAIL_USE_TLS", env.boolean, EMAIL_PORT == 587 and not EMAIL_USE_SSL)
EMAIL_TIMEOUT = 10
DEFAULT_FROM_EMAIL = env.text("DEFAULT_FROM_EMAIL", f"exulu@{urlsplit(EXULU_PUBLIC_URL).hostname}")
