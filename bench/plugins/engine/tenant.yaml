target: tenant:TenantEngine
