target: tenant:TenantEngine
hog_bytes: 0
